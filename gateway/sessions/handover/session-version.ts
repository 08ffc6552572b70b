import type { Source } from '../../feeds/upstream.ts'
import type { Frontier } from '../../log/frontier.ts'
import type { Location } from '../../places/location.ts'
import type { Delivery } from '../delivery/delivery.ts'
import type { NoticesRecord } from '../delivery/notices.ts'
import type { UnsavedRecord } from '../delivery/unsaved-publishes.ts'
import type { LocationUpdate } from '../my-loc/location-updates.ts'
import type { PastRecord } from '../replay/past-replays.ts'
import type { RetainedReplay } from '../replay/retained-replays.ts'
import type { SubscriptionRecord } from '../subscription.ts'
import type { TransferBacklogRecord } from './transfer-backlog.ts'

/** How far a group had got when one of its members moved to another gateway. */
export interface Departure {
  text: string
  at: Frontier
}

/** Where a version of a session comes from. Both count connections, by the origin of the gateway that took them. */
export interface VersionVectors {
  /** Every connection that this version knows of. Their sum is its epoch. */
  visits: Frontier
  /** The versions that have been taken into this one whole. */
  absorbed: Frontier
}

/** Enough of a session to go on without its owner, at the price of repeating what was acknowledged since. */
export interface SessionSummary extends VersionVectors {
  id: string
  user?: string | undefined
  /** Which user of that name has made the session. */
  incarnation?: string | undefined
  /** The origin of the gateway that has this version. */
  holder: string
  expiryMs: number
  acknowledged: Frontier
  qos2Block: number
  /** QoS 2 packet ids that are still in flight from earlier connections, and so from other blocks. */
  olderIds?: number[] | undefined
  subscriptions: SubscriptionRecord[]
  /** The tokens of subscriptions that were ended. */
  unsubscribed: string[]
  sources: Source[]
  /** Former owners that have not been heard from. */
  awaited: string[]
  /** How long ago the CONNECT of its latest connection came, if the holder knows. */
  connectedAgoMs?: number | undefined
  arrears?: TransferBacklogRecord | undefined
}

/** What `$past` subscriptions are still owed: the part that has yet to be read, and the part that waits to be sent. */
export interface OwedPast {
  debts: PastRecord['debts']
  deliveries: Delivery[]
}

/** A member's copy has the past's deliveries only while its holder's disk fails, since they may be large. */
export interface CopiedSession extends SessionSummary {
  owedPast?: OwedPast | undefined
  /** How far each of its `$share` groups has got. */
  groups?: Departure[] | undefined
  /** Its client has yet to be told of a gap. The count is left to the holder, which would tell it a second time. */
  hasGap?: boolean | undefined
}

/** All of a session, as it is handed over. */
export interface SessionVersion extends SessionSummary {
  /** Its name among the holder's records. */
  key: string
  /** Up to here entries have left the backlog. Those that are not acknowledged are in `deliveries`. */
  taken: Frontier
  /** Up to here the holder's backlog is complete. */
  indexed: Frontier
  exchange: Exchange
}

/** What tells a version from the others, at any site. */
export interface VersionName extends VersionVectors, Pick<SessionVersion, 'holder' | 'key' | 'connectedAgoMs'> {
  /** It is not the holder's own version, which may yet follow. */
  isStandIn?: true | undefined
}

/** What is under way between a session and its client. */
export interface Exchange {
  deliveries: Delivery[]
  inbound: [packetId: number, digest: number][]
  unsaved?: UnsavedRecord | undefined
  debts: RetainedReplay[]
  past: PastRecord
  notices: NoticesRecord
  tidings: LocationUpdate[]
  told?: Location | undefined
  /** Only a retired version has any. */
  departures?: Departure[] | undefined
}
