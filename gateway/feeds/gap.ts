import { heldFor } from '../filters/conditions/payload-outline.ts'
import type { Filter } from '../filters/filter.ts'
import type { Message } from '../filters/message.ts'

export type GapCause =
  | 'messages'
  | 'size'
  | 'age'
  | 'memory'
  | 'slow'
  | 'missing'
  | 'moves'
  | 'too-large'
  | 'retained'
  | 'share'
  | 'site'
  | 'backbone'

/** Messages that a session should have had and will not get. */
export interface Gap {
  cause: GapCause
  /** How many, where that is known; otherwise 0. */
  count: number
}

const explanations: Record<GapCause, string> = {
  messages: 'the buffer passed the limit buffers.messages',
  size: 'the buffer passed the limit buffers.size',
  age: 'they waited longer than the limit buffers.age',
  memory: 'all buffers together passed the limit limits.backlogSize',
  slow: 'the client read QoS 0 messages more slowly than they came',
  missing:
    'they are no longer in the log (QoS 0 that waited too long, expired history, or a damaged disk), or may not cross an uplink',
  moves: 'the client moved too often with messages waiting, or while its gateway was out of reach',
  'too-large': 'they are larger than the client accepts',
  retained: 'one subscription matched more than 8 MB of retained messages across a link',
  // Only a session that an earlier release has saved can still have this one.
  share: 'they waited for a $share group whose last member has moved to another gateway',
  site: 'the client has moved to another site, and they may not leave the old one or were part of an unfinished $past',
  backbone: 'their gateway could not send them to the backbone, or the backbone no longer has them',
}

/** What a stub means to a reader with these filters, which match it. */
export function gapFor(stub: Message, filters: readonly Pick<Filter, 'condition'>[]): Gap {
  const lost = stub.extras?.relayed?.lost
  const isSure =
    typeof lost === 'object' && filters.some(({ condition }) => !condition || heldFor(condition, stub, lost))
  return { cause: 'backbone', count: isSure ? 1 : 0 }
}

export function describeGap({ cause, count }: Gap): string {
  const what = count === 0 ? 'Messages may have been' : count === 1 ? '1 message was' : `${count} messages were`
  return `${what} dropped: ${explanations[cause]}.`
}
