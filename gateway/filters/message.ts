import type { Location } from '../places/location.ts'
import type { Stage } from './visibility.ts'

/** What a filter can see of a message. */
export interface Message {
  readonly topic: string
  readonly payload: Uint8Array
  readonly publisher: string
  /** Wall time in Unix milliseconds. */
  readonly time: number
  readonly location?: Location | undefined
  readonly extras?: { readonly relayed?: object; readonly tx?: { readonly stage: Stage } } | undefined
}

/** Whether the backbone has brought it from another site. */
export function isRelayed({ extras }: Message): boolean {
  return extras?.relayed !== undefined
}
