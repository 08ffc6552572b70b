import { EventEmitter } from 'node:events'
import { type Frontier, isWithin, joined, seqAt } from '../../log/frontier.ts'
import { recordKind, type StoredRecords } from '../../log/stored-records.ts'
import type { Identity } from '../../sessions/session-environment.ts'
import type { Peer } from '../links/peer.ts'
import type { ReplicatedTables, Row, Table } from '../mesh/replicated-tables.ts'
import type { OverlayPorts } from '../ports.ts'

const OWNERS = recordKind<Ownership>('owner')
const MAX_RECORDS = 200_000
const MAX_TOMBSTONES = 10_000

/** Which gateway has a persistent session. */
export interface Ownership extends Identity {
  /** The origin of that gateway. */
  owner: string
  /** The connections that the owner knew of, counted by gateway. */
  visits: Frontier
  /** A Lamport clock of the client's connections. A record without one goes by its epoch. */
  turn?: number | undefined
  /** A clean start or an expiry has removed every version that knows of no connection beyond these. */
  wiped: Frontier
  ended: boolean
  /** Whom the owner asked for the session, in case it dies before it has it. */
  from: string[]
}

export function epochOf({ visits }: { visits: Frontier }): number {
  return Object.values(visits).reduce((sum, count) => sum + count, 0)
}

export function turnOf(ownership: Ownership | undefined): number {
  return ownership ? (ownership.turn ?? epochOf(ownership)) : 0
}

export function withVisit(visits: Frontier, origin: string): Frontier {
  return { ...visits, [origin]: seqAt(visits, origin) + 1 }
}

/** Both halves of a split may have ended a version, so `wiped` can count connections that `visits` does not. */
export function visitsKnownTo(ownership: Ownership | undefined): Frontier {
  return ownership ? joined(ownership.visits, ownership.wiped) : {}
}

export function isWiped({ visits }: { visits: Frontier }, ownership: Ownership | undefined): boolean {
  return ownership !== undefined && epochOf({ visits: ownership.wiped }) > 0 && isWithin(visits, ownership.wiped)
}

/** Two users may come to use one client id during a partition; their sessions stay apart. */
export function clientKey({ id, user }: Identity): string {
  return JSON.stringify([id, user ?? null])
}

type Ports = Pick<OverlayPorts, 'journal' | 'policy'>

/** The owner of every persistent session in the tree. The later connection wins, and the gateway's name breaks a tie. */
export class Directory implements Table {
  readonly name = 'sessions'
  readonly reach = 'tree'
  /** `heard`: a record has come from a peer, whether or not it has won. */
  readonly events = new EventEmitter<{ heard: [heard: Ownership, before: Ownership | undefined] }>()
  private readonly byKey = new Map<string, Ownership>()
  /** The keys of the sessions that have not ended, by client id. */
  private readonly liveKeys = new Map<string, Set<string>>()
  private readonly tombstones = new Set<string>()

  constructor(
    private readonly ports: Ports,
    private readonly tables: ReplicatedTables,
    records: StoredRecords,
  ) {
    for (const [, ownership] of records.all(OWNERS)) this.hold(ownership)
    tables.add(this)
  }

  of(client: Identity): Ownership | undefined {
    return this.byKey.get(clientKey(client))
  }

  /** The sessions that live under a client id: one, unless a partition has let two users take it. */
  withId(clientId: string): Ownership[] {
    return [...(this.liveKeys.get(clientId) ?? [])].map((key) => this.byKey.get(key) as Ownership)
  }

  write(ownership: Ownership): void {
    this.store(ownership)
    this.tables.written(this, clientKey(ownership))
  }

  /** Takes a record that came in a unicast. */
  hear(ownership: Ownership): void {
    const key = this.take(ownership)
    if (key !== undefined) this.tables.written(this, key)
  }

  keys(): Iterable<string> {
    return this.byKey.keys()
  }

  version(key: string): string {
    const held = this.byKey.get(key) as Ownership
    return `${turnOf(held)} ${epochOf(held)} ${held.owner} ${held.ended} ${epochOf({ visits: held.wiped })}`
  }

  get(key: string): Row | undefined {
    const value = this.byKey.get(key)
    return value && { value }
  }

  merge({ value }: Row, from: Peer): string | undefined {
    const ownership = value as Ownership
    const permitted = from.kind === 'mesh' || this.ports.policy.carriesSessionsOf(from, ownership.user)
    return permitted ? this.take(ownership) : undefined
  }

  crosses(key: string, peer: Peer): boolean {
    return this.ports.policy.carriesSessionsOf(peer, this.byKey.get(key)?.user)
  }

  private take(heard: Ownership): string | undefined {
    const before = this.of(heard)
    if (!before && this.byKey.size >= MAX_RECORDS) return undefined
    const wins = !before || outranks(heard, before)
    const news = wins || !isWithin(heard.wiped, before.wiped)
    if (news) this.store({ ...(wins ? heard : before), wiped: joined(heard.wiped, before?.wiped ?? {}) })
    // The sender may have forgotten this tombstone. Left until the next digest, it would end a session that is in use.
    if (before?.ended && !heard.ended && isWiped(heard, before)) this.tables.written(this, clientKey(heard))
    this.events.emit('heard', heard, before)
    return news ? clientKey(heard) : undefined
  }

  private store(ownership: Ownership): void {
    this.hold(ownership)
    this.save(clientKey(ownership))
    for (const oldest of this.tombstones) {
      if (this.tombstones.size <= MAX_TOMBSTONES) break
      this.tombstones.delete(oldest)
      this.byKey.delete(oldest)
      this.save(oldest)
    }
  }

  private hold(ownership: Ownership): void {
    const key = clientKey(ownership)
    const live = this.liveKeys.get(ownership.id) ?? new Set()
    this.byKey.set(key, ownership)
    this.tombstones.delete(key)
    if (ownership.ended) this.tombstones.add(key)
    if (ownership.ended) live.delete(key)
    else live.add(key)
    if (live.size > 0) this.liveKeys.set(ownership.id, live)
    else this.liveKeys.delete(ownership.id)
  }

  private save(key: string): void {
    this.ports.journal.save(OWNERS, key, () => this.byKey.get(key))
  }
}

function outranks(a: Ownership, b: Ownership): boolean {
  if (turnOf(a) !== turnOf(b)) return turnOf(a) > turnOf(b)
  if (a.owner !== b.owner) return a.owner > b.owner
  return epochOf(a) === epochOf(b) ? a.ended && !b.ended : epochOf(a) > epochOf(b)
}
