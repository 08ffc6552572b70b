import type { Buffer } from 'node:buffer'
import { isRepeated } from '../base/repeated-bytes.ts'
import type { Qos } from '../log/publication.ts'
import { FieldReader } from './message-properties.ts'
import { PUBREL } from './packet-type.ts'

const MAX_REMEMBERED_TOPIC = 256

let lastTopic = ''

/** The part of a PUBLISH that all versions share. */
export interface PublishHead {
  topic: string
  qos: Qos
  retain: boolean
  duplicate: boolean
  packetId: number
}

export interface MessageHandler {
  /** `rest` stands after the head, and ends with the packet. */
  publish(head: PublishHead, rest: FieldReader): void
  release(packetId: number): void
}

/** Reads PUBLISH and PUBREL packets that the gate has checked. A general parser would take most of a message's time. */
export function readMessages(frames: Buffer, handler: MessageHandler): void {
  const reader = new FieldReader(frames, 0, frames.length)
  let topic = ''
  let topicAt = 0
  let topicLength = -1
  while (reader.at < frames.length) {
    reader.end = frames.length
    const header = reader.number(1)
    const length = reader.varint()
    reader.end = reader.at + length
    if (header >> 4 === PUBREL) handler.release(reader.number(2))
    else {
      const nameLength = reader.number(2)
      const nameAt = reader.skip(nameLength)
      // Neighbours mostly share their topic. One string for them all is cheaper to make, to compare and to keep.
      if (nameLength !== topicLength || !isRepeated(frames, topicAt, nameAt, nameLength)) {
        const read = frames.toString('utf8', nameAt, reader.at)
        topic = read === lastTopic ? lastTopic : read
        if (read.length <= MAX_REMEMBERED_TOPIC) lastTopic = topic
        topicAt = nameAt
        topicLength = nameLength
      }
      const qos = ((header >> 1) & 3) as Qos
      const packetId = qos > 0 ? reader.number(2) : 0
      handler.publish({ topic, qos, retain: (header & 1) === 1, duplicate: (header & 8) === 8, packetId }, reader)
    }
    reader.at = reader.end
  }
}
