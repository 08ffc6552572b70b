import type { Location } from '../places/location.ts'

export type Qos = 0 | 1 | 2

/** A message that the gateway itself publishes. */
export interface Publication {
  topic: string
  /** Sent as JSON. `undefined` is an empty payload, which clears a retained message. */
  body: unknown
  qos: Qos
  retain?: boolean
  /** A retained message that changes all the time is kept in memory only. */
  volatile?: boolean
  /** Flushed to disk at once, not within a second. */
  urgent?: boolean
  /** The device or object that the message speaks for; by default the gateway. */
  publisher?: string
  location?: Location | undefined
}

export type Publish = (publication: Publication) => void
