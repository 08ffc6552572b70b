import { EventEmitter } from 'node:events'
import { isWithin, joined } from '../../log/frontier.ts'
import { recordKind, type StoredRecords } from '../../log/stored-records.ts'
import type { Identity } from '../../sessions/identity.ts'
import type { Peer } from '../links/peer.ts'
import type { ReplicatedTables, Row, Table } from '../mesh/replicated-tables.ts'
import type { OverlayPorts } from '../ports.ts'
import { epochOf, isWiped, type Ownership, outranks, turnOf } from './ownership.ts'

const OWNERS = recordKind<Ownership>('owner')
const MAX_RECORDS = 200_000
const MAX_TOMBSTONES = 10_000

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
