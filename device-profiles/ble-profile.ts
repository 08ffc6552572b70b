import type { Frame } from './frame.ts'
import type { Quantities, RawQuantities } from './reading.ts'

export interface Advertisement {
  address: string
  /** The advertising payload: a run of length, type and value fields. */
  data: Uint8Array
  /** For devices that encrypt. */
  key?: Uint8Array | undefined
}

/** Where a format's frame is: in the manufacturer data of a company id, or the service data of a 16-bit UUID. */
export type FrameSource = { manufacturer: number } | { service: number }

/** One frame format. A family with several formats declares one profile for each, under the same name. */
export interface BleProfile {
  name: string
  /** A beacon only says who it is, so a sensor frame in the same advertisement is preferred. */
  kind: 'sensor' | 'beacon'
  match: FrameSource & {
    /** Tested against the frame in lower-case hex. */
    pattern?: RegExp
    /** A matching frame that is shorter is an error. */
    minBytes?: number
  }
  read(frame: Frame, advertisement: Advertisement): RawQuantities
  /** Whole advertising payloads in hex, with what they decode to. The tests run every one. */
  examples: readonly { data: string; reading: Quantities }[]
}
