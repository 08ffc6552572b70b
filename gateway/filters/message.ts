import type { Location } from '../places/location.ts'
import type { PayloadOutline } from './conditions/payload-outline.ts'
import type { Stage } from './visibility.ts'

/** What a stub stands for: one message, or any number on its topic of which nothing else is known. */
export type Loss = PayloadOutline | 'topic'

/** What a filter can see of a message. */
export interface Message {
  readonly topic: string
  readonly payload: Uint8Array
  readonly publisher: string
  /** Wall time in Unix milliseconds. */
  readonly time: number
  readonly location?: Location | undefined
  readonly extras?:
    | { readonly relayed?: { readonly origin: string; readonly lost?: Loss }; readonly tx?: { readonly stage: Stage } }
    | undefined
}

/** Whether it only stands for what another site could not send. It is a gap for whoever it matches, and never a message. */
export function isStub({ extras }: Message): boolean {
  return extras?.relayed?.lost !== undefined
}

/** Whether the backbone has brought it from another site. */
export function isRelayed({ extras }: Message): boolean {
  return extras?.relayed !== undefined
}
