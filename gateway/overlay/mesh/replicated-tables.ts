import { hashText } from '../../base/text-hash.ts'
import { type Entry, sizeOf } from '../../log/entry.ts'
import type { StoredRecords } from '../../log/stored-records.ts'
import { forwards, peerKey } from '../links/link.ts'
import type { MessageOf } from '../links/messages.ts'
import type { LinkWatcher, Network } from '../links/network.ts'
import type { Peer } from '../links/peer.ts'
import type { OverlayPorts } from '../ports.ts'
import { Lineage } from './lineage.ts'
import { isMember, type Removals, type Replicas, Tombstones } from './tombstones.ts'

const BUCKETS = 64
const RECENT_TOMBSTONES = 10_000
const RECORDS_PER_MESSAGE = 128
const MESSAGE_BYTES = 128 << 10

export interface Row {
  value: unknown
  /** Either every record of a table has one, or none has. */
  entry?: Entry | undefined
}

/** Records that are copied between gateways. Merging is the table's own affair, and must give one result in any order. */
export interface Table {
  readonly name: string
  /** `site` tables stay within the mesh. */
  readonly reach: 'site' | 'tree'
  /** While it is empty it costs no digest, unless a peer sends one. A link is `synced` without waiting for it. */
  readonly isSeldomUsed?: boolean
  keys(): Iterable<string>
  /** Equal at two gateways only if neither has anything to tell the other. */
  version(key: string): string
  get(key: string): Row | undefined
  /** Returns the record's key if it was news. */
  merge(row: Row, from: Peer): string | undefined
  /** For `tree` tables: whether the record may cross that uplink. */
  crosses?(key: string, peer: Peer): boolean
}

/** A table that is kept on disk. No removal from it is undone, however long a peer is away. */
export interface DurableTable extends Table, Removals {
  keyOf(row: Row): string
  /** For a table that backups hold: removes a restored record that the site has removed since, and tells the members. */
  bury?(key: string): void
}

/** What is kept beside a durable table. */
interface Ledger {
  table: DurableTable
  tombstones: Tombstones
  lineage: Lineage | undefined
}

interface Backlog {
  /** By table: the keys to send. It is bounded by the tables, since only a record's latest value is sent. */
  keys: Map<Table, Set<string>>
  /** Those of them that have been waiting since they were made. */
  unsent: Map<Table, Set<string>>
  /** The tables whose digests have been sent. */
  digested: Set<Table>
  digestsDue: number
  syncedDue: boolean
  hasHeardAll?: true
}

type Ports = Pick<OverlayPorts, 'journal' | 'clock'> & { recentTombstones: number | undefined }

/** Copies tables: changes are pushed at once, and digests find what was missed while a link was down. */
export class ReplicatedTables implements LinkWatcher {
  private readonly tables = new Map<string, Table>()
  private readonly backlogs = new Map<Peer, Backlog>()
  private readonly ledgers = new Map<Table, Ledger>()
  private members: readonly string[] = []

  constructor(
    private readonly ports: Ports,
    private readonly network: Network,
  ) {
    network.on('digest', (digest, peer) => this.compare(digest, peer))
    network.on('records', (message, peer) => this.receive(message, peer))
    network.on('removal-check', (check, peer) => this.ledgerFor(check.table, peer)?.tombstones.answer(check, peer))
    network.on('removal-checked', (answer, peer) =>
      this.ledgerFor(answer.table, peer)?.tombstones.takeAnswer(answer, peer),
    )
  }

  add(table: Table): void {
    this.tables.set(table.name, table)
  }

  /** Call as the gateway starts, once the table has what was on disk. */
  addDurable(table: DurableTable, records: StoredRecords): void {
    const { ports, network } = this
    const groupOf = (key: string): string => table.groupOf?.(key) ?? ''
    const lineage = table.bury && new Lineage(ports.journal, network, table.name, groupOf, () => table.keys(), records)
    const keep = Math.min(table.keep ?? RECENT_TOMBSTONES, ports.recentTombstones ?? RECENT_TOMBSTONES)
    const tombstones = new Tombstones(ports, table.name, keep, table, this.replicasOf(table, lineage))
    tombstones.restore(table.keys(), records)
    this.ledgers.set(table, { table, tombstones, lineage })
    this.add(table)
  }

  /** The other members of the site. One that this gateway has never been linked to may hold records all the same. */
  setMembers(names: readonly string[]): void {
    this.members = names.map((name) => peerKey({ kind: 'mesh', name }))
    this.routesChanged()
  }

  /** A record has changed: here, or by a merge `from` a peer. */
  written(table: Table, key: string, from?: Peer): void {
    this.share(table, key, this.changed(table, key), from)
  }

  /** For a change that each member makes by itself. Returns whether the record is new to a durable table. */
  changed(table: Table, key: string): boolean {
    const ledger = this.ledgers.get(table)
    ledger?.lineage?.confirm(key)
    return ledger?.tombstones.changed(key) === true
  }

  /** For a record that each member deletes by itself, with no tombstone, and never takes in again. */
  dropped(table: Table, key: string): void {
    const ledger = this.ledgers.get(table)
    ledger?.lineage?.confirm(key)
    ledger?.tombstones.dropped(key)
  }

  up(peer: Peer): void {
    const digestsDue = this.tablesFor(peer).filter(({ isSeldomUsed }) => !isSeldomUsed).length
    this.backlogs.set(peer, { keys: new Map(), unsent: new Map(), digested: new Set(), digestsDue, syncedDue: true })
    for (const { tombstones, lineage } of this.ledgers.values()) {
      const isUnshared = (key: string): boolean => {
        const cleared = tombstones.clearedOf(key)
        return (
          cleared.includes(peer.key) || (cleared.length > 0 && this.members.every((each) => cleared.includes(each)))
        )
      }
      if (peer.kind === 'mesh') lineage?.up(peer, isUnshared)
      tombstones.returned(peer)
    }
    this.sendDigests(peer)
  }

  /** Call when a peer may have sent the last of its records, before anything acts on that. */
  checkSynced(): void {
    for (const [peer, backlog] of this.backlogs) {
      if (!peer.synced || backlog.hasHeardAll) continue
      backlog.hasHeardAll = true
      for (const { table, tombstones, lineage } of this.ledgers.values()) {
        for (const key of lineage?.synced(peer) ?? []) if (table.isRemoved(key) === false) table.bury?.(key)
        tombstones.reviewIfFull()
      }
    }
  }

  /** A peer may have been removed. */
  routesChanged(): void {
    for (const { tombstones } of this.ledgers.values()) tombstones.reviewIfFull()
  }

  /** A member that has died may have told only some of the others its last changes. */
  down(peer: Peer): void {
    this.backlogs.delete(peer)
    for (const { tombstones, lineage } of this.ledgers.values()) {
      tombstones.down(peer)
      lineage?.down(peer)
    }
    if (peer.kind === 'mesh')
      for (const other of this.backlogs.keys()) if (other.kind === 'mesh') this.sendDigests(other)
  }

  pump(peer: Peer): void {
    const backlog = this.backlogs.get(peer)
    if (!backlog) return
    for (const [table, keys] of backlog.keys) {
      while (keys.size > 0) {
        if (!peer.writable) return
        peer.send(this.nextRecords(table, keys, peer))
      }
    }
    if (!backlog.syncedDue || backlog.digestsDue > 0) return
    backlog.syncedDue = false
    peer.send({ type: 'synced' })
  }

  private receive({ table: name, values, entries, cleared }: MessageOf<'records'>, peer: Peer): void {
    const table = this.tablesFor(peer).find((each) => each.name === name)
    if (!table) return
    const ledger = this.ledgers.get(table)
    for (const [index, value] of values.entries()) {
      const row = { value, entry: entries[index] }
      const key = ledger?.table.keyOf(row)
      const wasHeldBack = key !== undefined && ledger?.lineage?.isSuspect(key, peer) === true
      const isNewAndShared =
        key !== undefined && ledger?.table.isRemoved(key) === undefined && !cleared?.[index]?.length
      const isHearsay = key !== undefined && ledger?.lineage?.isHearsay(key, peer, isNewAndShared) === true
      const news = table.merge(row, peer)
      const isNew = key !== undefined && this.changed(table, key)
      if (key !== undefined) ledger?.tombstones.heard(key, peer, cleared?.[index] ?? [], isNew)
      if (isHearsay) ledger?.lineage?.doubt(key)
      if (news !== undefined) this.share(table, news, isNew, peer)
      // The restored version may be the newer.
      if (wasHeldBack) this.share(table, key, false, undefined)
    }
  }

  private share(table: Table, key: string, isNew: boolean, from: Peer | undefined): void {
    for (const [peer, { unsent }] of this.backlogs) {
      if ((from && !forwards(from.key, peer.key)) || !this.crosses(table, key, peer)) continue
      this.enqueue(peer, table, key)
      if (isNew) unsent.set(table, (unsent.get(table) ?? new Set()).add(key))
    }
  }

  private replicasOf(table: Table, lineage: Lineage | undefined): Replicas {
    const { peers } = this.network
    const isCopiedTo = ({ kind }: Peer): boolean => kind === 'mesh' || (table.reach === 'tree' && kind !== 'backbone')
    return {
      all: () => [...new Set([...[...peers.values()].filter(isCopiedTo).map(({ key }) => key), ...this.members])],
      linked: (name) => (peers.get(name)?.up ? peers.get(name) : undefined),
      crosses: (key, name) => isMember(name) || this.crosses(table, key, peers.get(name) as Peer),
      queued: (key, peer) => {
        const backlog = this.backlogs.get(peer)
        if (!backlog?.keys.get(table)?.has(key)) return 'no'
        return backlog.unsent.get(table)?.has(key) ? 'unsent' : 'waiting'
      },
      send: (key, peer) => this.enqueue(peer, table, key),
      forgotten: (key, group) => {
        lineage?.noteForgotten(group)
        for (const { keys, unsent } of this.backlogs.values()) {
          keys.get(table)?.delete(key)
          unsent.get(table)?.delete(key)
        }
      },
    }
  }

  private ledgerFor(name: string, peer: Peer): Ledger | undefined {
    const table = this.tablesFor(peer).find((each) => each.name === name)
    return table && this.ledgers.get(table)
  }

  private tablesFor(peer: Peer): Table[] {
    return [...this.tables.values()].filter(({ reach }) => reach === 'tree' || peer.kind === 'mesh')
  }

  private crosses(table: Table, key: string, peer: Peer): boolean {
    return peer.kind === 'mesh' || (table.reach === 'tree' && table.crosses?.(key, peer) === true)
  }

  private sendDigests(peer: Peer): void {
    for (const table of this.tablesFor(peer))
      if (!table.isSeldomUsed || [...table.keys()].length > 0) this.sendDigest(table, peer)
  }

  private sendDigest(table: Table, peer: Peer): void {
    const lineage = this.ledgers.get(table)?.lineage
    // No bucket matches an empty digest, so the peer sends all that it has, and shows what it lacks.
    const buckets = lineage?.inDoubt && !peer.synced ? [] : this.digest(table, peer)
    this.backlogs.get(peer)?.digested.add(table)
    peer.send({ type: 'digest', table: table.name, buckets, ...(lineage && { lineage: lineage.announced }) })
  }

  private digest(table: Table, peer: Peer): number[] {
    const buckets = new Array<number>(BUCKETS).fill(0)
    for (const key of table.keys()) {
      if (!this.crosses(table, key, peer)) continue
      const keyHash = hashText(key)
      buckets[keyHash % BUCKETS] =
        ((buckets[keyHash % BUCKETS] as number) + hashText(table.version(key), keyHash)) >>> 0
    }
    return buckets
  }

  private compare({ table: name, buckets, lineage: theirs }: MessageOf<'digest'>, peer: Peer): void {
    const table = this.tablesFor(peer).find((each) => each.name === name)
    const backlog = this.backlogs.get(peer)
    if (!table || !backlog) return
    if (!table.isSeldomUsed) backlog.digestsDue--
    else if (!backlog.digested.has(table)) this.sendDigest(table, peer)
    peer.wake()
    const lineage = this.ledgers.get(table)?.lineage
    lineage?.hear(peer, theirs)
    const own = this.digest(table, peer)
    for (const key of table.keys()) {
      const bucket = hashText(key) % BUCKETS
      const differs = own[bucket] !== buckets[bucket] && this.crosses(table, key, peer)
      if (differs && !lineage?.isSuspect(key, peer)) this.enqueue(peer, table, key)
    }
  }

  private enqueue(peer: Peer, table: Table, key: string): void {
    const { keys } = this.backlogs.get(peer) as Backlog
    keys.set(table, (keys.get(table) ?? new Set()).add(key))
    peer.wake()
  }

  private nextRecords(table: Table, keys: Set<string>, peer: Peer): MessageOf<'records'> {
    const tombstones = peer.kind === 'mesh' ? this.ledgers.get(table)?.tombstones : undefined
    const unsent = this.backlogs.get(peer)?.unsent.get(table)
    const cleared: string[][] = []
    const message: MessageOf<'records'> = { type: 'records', table: table.name, values: [], entries: [] }
    let bytes = 0
    for (const key of keys) {
      if (message.values.length === RECORDS_PER_MESSAGE || bytes >= MESSAGE_BYTES) break
      keys.delete(key)
      const row = table.get(key)
      unsent?.delete(key)
      if (!row) continue
      message.values.push(row.value)
      cleared.push(tombstones?.clearedOf(key).filter((each) => isMember(each) && each !== peer.key) ?? [])
      if (!row.entry) continue
      message.entries.push(row.entry)
      bytes += sizeOf(row.entry)
    }
    return cleared.some(({ length }) => length > 0) ? { ...message, cleared } : message
  }
}
