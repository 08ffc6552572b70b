import type { Quantities, RawQuantities } from './reading.ts'

/** How one kind of bridge or firmware words its sensors' messages. */
export interface MqttProfile {
  name: string
  read(payload: string): RawQuantities
  /** The tests run every one. */
  examples: readonly { payload: string; reading: Quantities }[]
}
