import type { LinkMessage } from '../links/messages.ts'

/** What relaying needs of the transport. */
export interface RelayTerms {
  /** New at each start. */
  run: string
  /** Why the site does not have this member any more. */
  banOn(member: string): string | undefined
  /** `nowMs` is this gateway's monotonic time. */
  encode(message: LinkMessage, nowMs: number): Uint8Array
  decode(bytes: Uint8Array, nowMs: number): LinkMessage
}
