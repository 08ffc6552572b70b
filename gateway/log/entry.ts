import type { Loss, Message } from '../filters/message.ts'
import type { Stage } from '../filters/visibility.ts'
import type { Location } from '../places/location.ts'
import type { Claims } from '../places/place-claims.ts'
import type { Qos } from './publication.ts'

/** A message on its way into the log. */
export interface Draft {
  topic: string
  payload: Uint8Array
  qos: Qos
  retain: boolean
  publisher: string
  location?: Location | undefined
  extras?: Extras | undefined
}

/** The parts of an envelope that most messages lack. */
export interface Extras {
  /** A retained message that is kept in memory only. */
  volatile?: boolean
  /** The publisher's MQTT 5 properties, as they were on the wire. */
  properties?: Uint8Array
  expiresAfterMs?: number
  /** It entered before its gateway's clock was set. */
  timeUncertain?: boolean
  /**
   * The user of the client that a `$me` message is for, or of the one that published it in a site with scopes. It is
   * empty for an anonymous client.
   */
  user?: string
  relayed?: Relayed
  /** The transaction that it belongs to, and the clients whose acknowledgements that waits for. */
  tx?: { name: string; stage: Stage; awaited?: string[] }
}

/** The backbone carries an entry between sites. `origin` and `seq` are its name at the one that sent it. */
export interface Relayed {
  origin: string
  seq: number
  /** Some before it are missing, perhaps on its topic. */
  afterLoss?: boolean
  /** Makes it a stub. */
  lost?: Loss
  /** The sender's claims on the roots in its location, until the receiver has read that by them. */
  claims?: Claims
}

/** A message and its envelope. `origin` and `seq` name it everywhere and for ever. */
export interface Entry extends Omit<Message, 'extras'>, Readonly<Draft> {
  readonly origin: string
  readonly seq: number
  /** On this gateway's monotonic clock; ages come from this, never from `time`. */
  readonly enteredMs: number
}

/** Builds every entry with one shape, which keeps the hot paths monomorphic. */
export function entryOf(draft: Draft, origin: string, seq: number, time: number, enteredMs: number): Entry {
  const { topic, payload, qos, retain, publisher, location, extras } = draft
  return { origin, seq, time, enteredMs, topic, payload, qos, retain, publisher, location, extras }
}

/** What an entry counts for against size limits. */
export function sizeOf(entry: Draft): number {
  return entry.topic.length + entry.payload.length + (entry.extras?.properties?.length ?? 0)
}

/** A copy that does not keep alive the network or disk buffer that the payload is a slice of. */
export function detached<Message extends Pick<Draft, 'payload' | 'extras'>>(
  message: Message,
  payload: Uint8Array = new Uint8Array(message.payload),
): Message {
  const { extras } = message
  if (!extras?.properties) return { ...message, payload }
  return { ...message, payload, extras: { ...extras, properties: new Uint8Array(extras.properties) } }
}

/** Another site of a backbone is sent only what has committed, as ordinary messages. */
export function withoutTransaction(entry: Entry): Entry {
  if (!entry.extras?.tx) return entry
  const { tx: _, ...extras } = entry.extras
  return { ...entry, extras }
}

/** Infinity for an entry that never expires. */
export function remainingLifeMs(entry: Entry, nowMs: number): number {
  const lifeMs = entry.extras?.expiresAfterMs
  return lifeMs === undefined ? Number.POSITIVE_INFINITY : lifeMs - Math.max(0, nowMs - entry.enteredMs)
}
