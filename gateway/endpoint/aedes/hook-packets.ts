import { Buffer } from 'node:buffer'
import { publishPrefixOf } from '../../filters/publish-prefix.ts'
import { topicProblem } from '../../filters/topic.ts'
import type { Qos } from '../../log/publication.ts'
import type { Posting } from '../../sessions/wills.ts'
import { hasDisallowedCharacter } from '../disallowed-characters.ts'

/** A PUBLISH as the module sees it. Prefixes are set apart, or any of them would slip a topic past a hook's check. */
export interface HookPacket {
  cmd: 'publish'
  topic: string
  prefix: string
  payload: Buffer
  qos: Qos
  retain: boolean
  dup: boolean
  messageId?: number
}

/** The payload is a copy: the module may write to it, and the log and other clients share the original. */
export function hookPacket(posting: Posting, packetId = 0, prefix = publishPrefixOf(posting.topic)): HookPacket {
  const { topic, payload, qos, retain, duplicate = false } = posting
  const packet = { topic: topic.slice(prefix.length), prefix, payload: Buffer.from(payload), qos, retain }
  return { cmd: 'publish', ...packet, dup: duplicate, ...(packetId > 0 && { messageId: packetId }) }
}

/** Reads a packet that the module has made or changed. Throws if it cannot be published. */
export function postingOf(packet: unknown, maxBytes: number): Posting {
  const { topic, prefix = '', payload, qos = 0, retain, dup } = Object(packet) as Record<string, unknown>
  if (typeof topic !== 'string' || typeof prefix !== 'string') throw new Error("a packet's topic must be a string")
  const problem = hasDisallowedCharacter(prefix + topic) ? 'the topic has a control character' : topicProblem(topic)
  if (problem) throw new Error(problem)
  const bytes = payload ?? ''
  if (typeof bytes !== 'string' && !(bytes instanceof Uint8Array))
    throw new Error("a packet's payload must be a Buffer or a string")
  if (Buffer.byteLength(bytes) > maxBytes) throw new Error(`the payload is over limits.packetSize, ${maxBytes} bytes`)
  return { topic: prefix + topic, payload: Buffer.from(bytes), qos: qosOf(qos), retain: !!retain, duplicate: !!dup }
}

export function qosOf(qos: unknown): Qos {
  if (qos === 0 || qos === 1 || qos === 2) return qos
  throw new Error('qos must be 0, 1 or 2')
}
