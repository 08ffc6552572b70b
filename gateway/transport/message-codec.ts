import type { Entry } from '../log/entry.ts'
import type { LinkMessage } from '../overlay/links/messages.ts'
import { decodeRun, encodeRun } from '../store/entry-codec.ts'
import { decodeValue, encodeValue } from '../store/value-codec.ts'

type Run = [origin: string, entries: Uint8Array]

/** CBOR, with entries as the store's runs. `nowMs` is the sender's monotonic time, from which their ages follow. */
export function encodeMessage(message: LinkMessage, nowMs: number): Uint8Array {
  if (!('entries' in message)) return encodeValue(message)
  const groups: Entry[][] = []
  for (const entry of message.entries) {
    const last = groups.at(-1)
    if (last?.[0]?.origin === entry.origin) last.push(entry)
    else groups.push([entry])
  }
  const entries = groups.map((group): Run => [(group[0] as Entry).origin, encodeRun(group)])
  return encodeValue({ ...message, entries, nowMs: groups.length > 0 ? nowMs : 0 })
}

/** Throws if the bytes are not a message. Its fields are not checked. */
export function decodeMessage(bytes: Uint8Array, nowMs: number, decode: typeof decodeValue = decodeValue): LinkMessage {
  const decoded = decode(bytes) as { type: string; entries?: Run[]; nowMs?: number }
  if (decoded.entries === undefined) return decoded as LinkMessage
  const { nowMs: sentMs = 0, ...message } = decoded
  const entries = decoded.entries.flatMap(([origin, run]) => decodeRun(origin, run, nowMs - sentMs, decode))
  return { ...message, entries } as LinkMessage
}
