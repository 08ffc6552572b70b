import type { Location } from '../places/location.ts'

/** What a filter can see of a message. */
export interface Message {
  readonly topic: string
  readonly payload: Uint8Array
  readonly publisher: string
  /** Wall time in Unix milliseconds. */
  readonly time: number
  readonly location?: Location | undefined
}
