import { EventEmitter } from 'node:events'
import { type Frontier, isWithin, joined, seqAt } from '../../log/frontier.ts'
import { recordKind, type StoredRecords } from '../../log/stored-records.ts'
import type { Identity } from '../../sessions/identity.ts'
import type { Peer } from '../links/peer.ts'
import type { DurableTable, ReplicatedTables, Row } from '../mesh/replicated-tables.ts'
import type { OverlayPorts } from '../ports.ts'
import { epochOf, isWiped, type Ownership, olderBy, outranks, turnOf, visitsKnownTo } from './ownership.ts'

const OWNERS = recordKind<Ownership>('owner')
const FORGOTTEN_VISITS = recordKind<number>('forgotten-visits')
const MAX_RECORDS = 200_000

/** Two users may come to use one client id during a partition; their sessions stay apart. */
export function clientKey({ id, user }: Identity): string {
  return JSON.stringify([id, user ?? null])
}

function isLiveHere({ ended, isAbroad }: Ownership): boolean {
  return !ended && !isAbroad
}

type Ports = Pick<OverlayPorts, 'log' | 'journal' | 'policy' | 'clock'>

/** The owner of every persistent session in the tree. The later connection wins, and the gateway's name breaks a tie. */
export class Directory implements DurableTable {
  readonly name = 'sessions'
  readonly reach = 'tree'
  /** `heard`: a record has come from a peer, whether or not it has won. */
  readonly events = new EventEmitter<{
    heard: [heard: Ownership, before: Ownership | undefined]
    changed: [ownership: Ownership]
  }>()
  /** When each record was at least as old as it says. */
  private readonly storedMs = new WeakMap<Ownership, number>()
  private readonly byKey = new Map<string, Ownership>()
  /** The keys of the sessions that have not ended, by client id. */
  private readonly liveKeys = new Map<string, Set<string>>()
  /** The most connections here that any forgotten session had. */
  private forgottenVisits: number

  constructor(
    private readonly ports: Ports,
    private readonly tables: ReplicatedTables,
    records: StoredRecords,
  ) {
    for (const [, ownership] of records.each(OWNERS)) this.hold(ownership)
    this.forgottenVisits = records.get(FORGOTTEN_VISITS, '') ?? 0
    tables.addDurable(this, records)
  }

  of(client: Identity): Ownership | undefined {
    return this.byKey.get(clientKey(client))
  }

  /** The record as it is sent to another gateway now. */
  aged(client: Identity): Ownership | undefined {
    const ownership = this.of(client)
    const storedMs = ownership && this.storedMs.get(ownership)
    if (ownership?.agedMs === undefined || storedMs === undefined) return ownership
    return olderBy(ownership, this.ports.clock.monotonicMs() - storedMs)
  }

  all(): Ownership[] {
    return [...this.byKey.values()]
  }

  /**
   * The connections that a client may have had. A session with no record counts on from all that are forgotten here, or
   * a tombstone that another gateway still has would end it.
   */
  visitsOf(client: Identity): Frontier {
    const known = this.of(client)
    return known || this.forgottenVisits === 0
      ? visitsKnownTo(known)
      : { [this.ports.log.origin]: this.forgottenVisits }
  }

  /** The sessions that live under a client id: one, unless a partition has let two users take it. */
  withId(clientId: string): Ownership[] {
    return [...(this.liveKeys.get(clientId) ?? [])].map((key) => this.byKey.get(key) as Ownership)
  }

  /** The sessions of this tree that have not ended. */
  living(): Ownership[] {
    return this.all().filter(isLiveHere)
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
    const held = this.byKey.get(key)
    return held && { value: this.aged(held) }
  }

  merge({ value }: Row, from: Peer): string | undefined {
    const ownership = value as Ownership
    const permitted = from.kind === 'mesh' || this.ports.policy.carriesSessionsOf(from, ownership.user)
    return permitted ? this.take(ownership) : undefined
  }

  keyOf({ value }: Row): string {
    return clientKey(value as Ownership)
  }

  isRemoved(key: string): boolean | undefined {
    const held = this.byKey.get(key)
    // The bucket keeps the record of a session that has left.
    return held && !isLiveHere(held)
  }

  forget(key: string): void {
    const { log, journal } = this.ports
    const visits = seqAt(visitsKnownTo(this.byKey.get(key)), log.origin)
    this.byKey.delete(key)
    this.save(key)
    if (visits <= this.forgottenVisits) return
    this.forgottenVisits = visits
    journal.save(FORGOTTEN_VISITS, '', () => this.forgottenVisits)
  }

  crosses(key: string, peer: Peer): boolean {
    return this.ports.policy.carriesSessionsOf(peer, this.byKey.get(key)?.user)
  }

  private take(heard: Ownership): string | undefined {
    const before = this.of(heard)
    if (!before && this.byKey.size >= MAX_RECORDS) return undefined
    const wins = !before || outranks(heard, before)
    const news = wins || !isWithin(heard.wiped, before.wiped)
    if (news)
      this.store({
        ...(wins ? heard : (this.aged(before) as Ownership)),
        wiped: joined(heard.wiped, before?.wiped ?? {}),
      })
    // The sender may have forgotten this tombstone. It must not go on with a version that has ended.
    if (before?.ended && !heard.ended && isWiped(heard, before)) this.tables.written(this, clientKey(heard))
    this.events.emit('heard', heard, before)
    return news ? clientKey(heard) : undefined
  }

  private store(ownership: Ownership): void {
    this.hold(ownership)
    this.save(clientKey(ownership))
    this.events.emit('changed', ownership)
  }

  private hold(ownership: Ownership): void {
    const key = clientKey(ownership)
    const live = this.liveKeys.get(ownership.id) ?? new Set()
    this.byKey.set(key, ownership)
    this.storedMs.set(ownership, this.ports.clock.monotonicMs())
    if (isLiveHere(ownership)) live.add(key)
    else live.delete(key)
    if (live.size > 0) this.liveKeys.set(ownership.id, live)
    else this.liveKeys.delete(ownership.id)
  }

  private save(key: string): void {
    this.ports.journal.save(OWNERS, key, () => this.byKey.get(key))
  }
}
