import { hashText } from '../../base/text-hash.ts'
import { type Entry, sizeOf } from '../../log/entry.ts'
import { forwards } from '../links/link.ts'
import type { MessageOf } from '../links/messages.ts'
import type { LinkWatcher, Network } from '../links/network.ts'
import type { Peer } from '../links/peer.ts'

const BUCKETS = 64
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
  keys(): Iterable<string>
  /** Equal at two gateways only if neither has anything to tell the other. */
  version(key: string): string
  get(key: string): Row | undefined
  /** Returns the record's key if it was news. */
  merge(row: Row, from: Peer): string | undefined
  /** For `tree` tables: whether the record may cross that uplink. */
  crosses?(key: string, peer: Peer): boolean
}

interface Backlog {
  /** By table: the keys to send. It is bounded by the tables, since only a record's latest value is sent. */
  keys: Map<Table, Set<string>>
  digestsDue: number
  syncedDue: boolean
}

/** Copies tables: changes are pushed at once, and digests find what was missed while a link was down. */
export class ReplicatedTables implements LinkWatcher {
  private readonly tables = new Map<string, Table>()
  private readonly backlogs = new Map<Peer, Backlog>()

  constructor(network: Network) {
    network.on('digest', (digest, peer) => this.compare(digest, peer))
    network.on('records', ({ table: name, values, entries }, peer) => {
      const table = this.tablesFor(peer).find((each) => each.name === name)
      for (const [index, value] of values.entries()) {
        const key = table?.merge({ value, entry: entries[index] }, peer)
        if (table && key !== undefined) this.written(table, key, peer)
      }
    })
  }

  add(table: Table): void {
    this.tables.set(table.name, table)
  }

  /** A record has changed: here, or by a merge `from` a peer. */
  written(table: Table, key: string, from?: Peer): void {
    for (const peer of this.backlogs.keys()) {
      if ((!from || forwards(from.key, peer.key)) && this.crosses(table, key, peer)) this.enqueue(peer, table, key)
    }
  }

  up(peer: Peer): void {
    this.backlogs.set(peer, { keys: new Map(), digestsDue: this.tablesFor(peer).length, syncedDue: true })
    this.sendDigests(peer)
  }

  /** A member that has died may have told only some of the others its last changes. */
  down(peer: Peer): void {
    this.backlogs.delete(peer)
    if (peer.kind === 'mesh')
      for (const other of this.backlogs.keys()) if (other.kind === 'mesh') this.sendDigests(other)
  }

  pump(peer: Peer): void {
    const backlog = this.backlogs.get(peer)
    if (!backlog) return
    for (const [table, keys] of backlog.keys) {
      while (keys.size > 0) {
        if (!peer.writable) return
        peer.send(nextRecords(table, keys))
      }
    }
    if (!backlog.syncedDue || backlog.digestsDue > 0) return
    backlog.syncedDue = false
    peer.send({ type: 'synced' })
  }

  private tablesFor(peer: Peer): Table[] {
    return [...this.tables.values()].filter(({ reach }) => reach === 'tree' || peer.kind === 'mesh')
  }

  private crosses(table: Table, key: string, peer: Peer): boolean {
    return peer.kind === 'mesh' || (table.reach === 'tree' && table.crosses?.(key, peer) === true)
  }

  private sendDigests(peer: Peer): void {
    for (const table of this.tablesFor(peer))
      peer.send({ type: 'digest', table: table.name, buckets: this.digest(table, peer) })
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

  private compare({ table: name, buckets }: MessageOf<'digest'>, peer: Peer): void {
    const table = this.tablesFor(peer).find((each) => each.name === name)
    const backlog = this.backlogs.get(peer)
    if (!table || !backlog) return
    backlog.digestsDue--
    peer.wake()
    const own = this.digest(table, peer)
    for (const key of table.keys()) {
      const bucket = hashText(key) % BUCKETS
      if (own[bucket] !== buckets[bucket] && this.crosses(table, key, peer)) this.enqueue(peer, table, key)
    }
  }

  private enqueue(peer: Peer, table: Table, key: string): void {
    const { keys } = this.backlogs.get(peer) as Backlog
    keys.set(table, (keys.get(table) ?? new Set()).add(key))
    peer.wake()
  }
}

function nextRecords(table: Table, keys: Set<string>): MessageOf<'records'> {
  const message: MessageOf<'records'> = { type: 'records', table: table.name, values: [], entries: [] }
  let bytes = 0
  for (const key of keys) {
    if (message.values.length === RECORDS_PER_MESSAGE || bytes >= MESSAGE_BYTES) break
    keys.delete(key)
    const row = table.get(key)
    if (row) message.values.push(row.value)
    if (!row?.entry) continue
    message.entries.push(row.entry)
    bytes += sizeOf(row.entry)
  }
  return message
}
