import { Buffer } from 'node:buffer'
import { z } from 'zod'
import { escapeLevel } from '../../filters/topic.ts'
import { OWN_SESSION_PREFIX } from '../../sessions/own-sessions.ts'
import { addressedTo, CLIENT_RULE_PREFIX } from '../../sessions/private-topic.ts'
import { MAX_OUTPUT_BYTES } from './sandbox.ts'

/** `input` is the sender's place in `active`. `depth` counts the messages in a row that each answered the one before. */
const header = z.tuple([z.int().min(0), z.int().min(0)])
const MAX_HEADER_BYTES = 32

export interface PeerMessage {
  input: number
  depth: number
  text: string
}

/**
 * Instances' messages are entries, addressed like a rule's events but to an id that no client can have. So they are
 * kept and routed like any other, and cross only the uplinks that share their user.
 */
export function peerTopic(subscription: string): string {
  return addressedTo(`${OWN_SESSION_PREFIX}active`, CLIENT_RULE_PREFIX + escapeLevel(subscription))
}

export function encodePeerMessage({ input, depth, text }: PeerMessage): Uint8Array {
  return Buffer.from(`${input} ${depth}\n${text}`)
}

/** A child may have sent anything. */
export function decodePeerMessage(payload: Uint8Array): PeerMessage | undefined {
  if (payload.length > MAX_HEADER_BYTES + MAX_OUTPUT_BYTES) return undefined
  const [, first = '', text = ''] = /^(\d+ \d+)\n(.*)$/s.exec(Buffer.from(payload).toString()) ?? []
  const { data } = header.safeParse(first.split(' ').map(Number))
  return data && { input: data[0], depth: data[1], text }
}
