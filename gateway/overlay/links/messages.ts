import type { MovingFilter, Wanted } from '../../feeds/upstream.ts'
import type { Filter } from '../../filters/filter.ts'
import type { Entry } from '../../log/entry.ts'
import type { Frontier } from '../../log/frontier.ts'
import type { HistoryPage, HistoryQuery } from '../../log/history.ts'
import type { Area } from '../../places/area.ts'
import type { ArrivedVersion } from '../../sessions/handover/landing.ts'
import type { CopiedSession, SessionSummary, SessionVersion } from '../../sessions/handover/session-version.ts'
import type { Identity } from '../../sessions/identity.ts'
import type { WillChange } from '../../sessions/wills.ts'
import type { LineageRecord } from '../mesh/lineage.ts'
import type { CircuitFrame } from '../relay/circuit-frames.ts'
import type { Ownership } from '../roaming/ownership.ts'
import type { PackedCopy, SessionProgress } from '../roaming/packed-copy.ts'

export interface AnnouncedOrigin {
  id: string
  reachable: boolean
  /** Past this `seq`, all its entries are on advertised topics. */
  quietAfter: number
}

/** What lies on the sender's side of a link. */
export interface Announcement {
  origins: AnnouncedOrigin[]
  /** The first levels of the topics published there. */
  adverts: string[]
  /** The members of its mesh to which the sender has a direct link that is not silent. */
  peers: string[]
}

/** With this batch the stream is complete up to `through`. If `after` is past what was sent before, some were dropped. */
export type Progress = [origin: string, after: number, through: number]

/** A copy's subscriptions are left out if the receiver has them already. */
export type SessionCopy = Omit<CopiedSession, 'subscriptions'> &
  Partial<Pick<SessionSummary, 'subscriptions'>> & {
    /** On the holder's clock: it orders copies of one epoch. */
    takenMs: number
    /** How long the session had left, if its client was away. */
    leftMs: number
  }

/** A moving subscription, with its area after one step, after two and so on. */
export interface WideningSteps extends Omit<MovingFilter, 'areaAt'> {
  areas: Area[]
  /** The delay of the links that it has come by, this one included. */
  spentMs: number
}

/** For the gateway at the other end. */
type NeighbourMessage =
  | ({ type: 'hello'; heads: Frontier; held: Filter[] } & Announcement)
  | ({ type: 'announce' } & Announcement)
  | { type: 'want'; version: number; add: Filter[]; remove: Filter[] }
  | { type: 'installed'; version: number; since: Frontier; waitedMs: number }
  | { type: 'begin'; id: number; filters: Filter[]; everywhere: boolean; waitMs: number }
  | { type: 'retained'; entries: Entry[] }
  | { type: 'begun'; id: number; frontier: Frontier; interim?: boolean | undefined }
  | { type: 'forecast'; id: string; forecast?: WideningSteps | undefined }
  | { type: 'batch'; progress: Progress[]; entries: Entry[]; bytes: number }
  | { type: 'ack'; heads: Frontier; bytes: number }
  | { type: 'digest'; table: string; buckets: number[]; lineage?: LineageRecord | undefined }
  | { type: 'records'; table: string; values: unknown[]; entries: Entry[]; cleared?: string[][] | undefined }
  | { type: 'removal-check'; table: string; keys: string[] }
  | { type: 'removal-checked'; table: string; live: number[]; awaited: [index: number, members: string[]][] }
  | { type: 'synced' }
  /** Only on uplinks. The rules read it, and check it. */
  | { type: 'alert'; json: string }
  /** From a parent, its active subscriptions. From a child it only asks for those, whatever it holds. */
  | { type: 'active'; json: string }
  | { type: 'pair'; json: string; entries: Entry[] }

/** Between the members of a site. It never crosses an uplink. */
type MeshMessage =
  | { type: 'settled' }
  | { type: 'circuit'; id: string; frame: CircuitFrame }
  /** In place of a hello: this connection is to take over from that circuit. */
  | { type: 'move'; circuit: string; padding?: Uint8Array }
  /** Whether the sender has stopped hearing the receiver, who cannot tell if the link is broken one way only. */
  | { type: 'silence'; silent: boolean }
  | { type: 'copy'; copy: PackedCopy; idle: boolean }
  | { type: 'copy-progress'; holder: string; takenMs: number; idle: boolean; sessions: SessionProgress[] }
  | { type: 'member'; channel: string; body: unknown }
  | { type: 'recover'; holder: string; lastCommitMs: number }
  | { type: 'recovered-copy'; copy: SessionCopy & SessionSummary; ownership?: Ownership | undefined }
  /** Without a change, all of the holder's wills follow. */
  | { type: 'will'; holder: string; change?: WillChange }
  | { type: 'recovered-will'; change: WillChange }
  | { type: 'recovered' }
  | { type: 'second-copy'; origin: string; keptAfter: number; after: number; through: number; entries: Entry[] }
  | { type: 'second-copy-receipt'; keptAfter: number; through: number; complete: boolean }
  | { type: 'second-copy-release'; origin: string }

/** For one gateway anywhere in the tree. */
export type Unicast =
  | { type: 'claim'; client: Identity; ownership: Ownership }
  | { type: 'offer'; client: Identity; ownership?: Ownership | undefined; version: SessionVersion; entries: Entry[] }
  | {
      type: 'pass'
      client: Identity
      epoch: number
      known: Ownership[]
      leads: string[]
      connectedAgoMs?: number | undefined
    }
  | { type: 'release'; client: Identity; key: string }
  /** For the backbone. */
  | { type: 'owner-request'; client: Identity }
  | { type: 'copy-request'; client: Identity }
  | { type: 'copy-answer'; client: Identity; copy?: SessionCopy | undefined }
  | { type: 'saved-request'; client: Identity; origin: string; seq: number }
  | { type: 'saved-answer'; client: Identity; origin: string; seq: number; saved: boolean }
  | { type: 'present'; client: Identity }
  | { type: 'fetch'; client?: Identity | undefined; id: string; key?: string | undefined; wanted: Wanted }
  /** With `ofCopy` the origin is gone, and the addressee finds its second copy: all of it in order, or for a `$past`. */
  | { type: 'recall'; id: string; query: HistoryQuery; ofCopy?: 'stream' | 'past' }
  | { type: 'recalled'; id: string; page: Omit<HistoryPage, 'entries'>; entries: Entry[] }
  | {
      type: 'page'
      id: string
      page?: { through: number; gap: boolean } | undefined
      entries: Entry[]
      /** It has come up from a child that the entries' origin is not behind. */
      unverified?: boolean | undefined
      /** Those of its unverified entries that speak for a site's own, and so stand only if their origin has them. */
      doubted?: number[] | undefined
      /** It is of a session's backlog, so what may not cross an uplink is a gap. */
      isBacklog?: boolean | undefined
    }
  | { type: 'confirm'; id: string; origin: string; seqs: number[] }
  | { type: 'confirmed'; id: string; through: number; entries: Entry[] }

/** What only the backbone says, so no child can. */
export type BackboneUnicast =
  | { type: 'owner-answer'; client: Identity; ownership?: Ownership | undefined }
  /** A claim has not reached the gateway that this is from. */
  | { type: 'undelivered'; client: Identity }
  /** Another site's offer. */
  | ({ type: 'transfer'; client: Identity; ownership?: Ownership | undefined } & ArrivedVersion)

/** For every gateway in the tree. */
export type Broadcast = { type: 'connected'; client: Identity } | { type: 'probe'; client: Identity }

/** `from` and `to` are origins. */
export type Addressed =
  (Unicast & { from: string; to: string; hops: number }) | (Broadcast & { from: string; hops: number })

/** Plain data. Entries stand only in a top-level `entries`, so that the transport and the policy can find them. */
export type LinkMessage = UplinkMessage | MeshMessage | (BackboneUnicast & { from: string; to: string; hops: number })

export type UplinkMessage = NeighbourMessage | Addressed

export type MessageOf<Type extends LinkMessage['type']> = Extract<LinkMessage, { type: Type }>
