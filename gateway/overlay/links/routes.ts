import type { Journal } from '../../log/journal.ts'
import type { Log } from '../../log/log.ts'
import { gatewayOf } from '../../log/origin.ts'
import type { StoredRecord } from '../../log/store.ts'
import { recordKind, type StoredRecords } from '../../log/stored-records.ts'
import { peerKey } from './link.ts'

const ROUTES = recordKind<RoutesRecord>('routes')
export const MAX_ORIGINS = 4096

/** How another gateway's entries get here. */
export interface Route {
  /** The peer's key. None for an origin known only from a session that came from elsewhere. */
  via: string | undefined
  /** As that peer last said. */
  reachable: boolean
  /** Up to here the stream has had holes, whatever the filters. */
  floor: number
  quietAfter: number
  /** Its gateway was removed or has a new data folder: nothing more will come. */
  gone: boolean
  /** How far its second copy reached when it was last absent. */
  copiedThrough?: number
}

type RoutesRecord = Record<string, Route & { head: number }>

/** How far each other origin's stream had come. The store cannot tell, since catch-up fills in entries out of order. */
export function savedHeads(records: StoredRecords): Record<string, number> {
  return Object.fromEntries(Object.entries(savedRoutes(records)).map(([origin, { head }]) => [origin, head]))
}

/** For a restored store. Others may hold more of these origins than it does, so it must not speak for them. */
export function formerOriginsRecord(origins: readonly { id: string; head: number }[]): StoredRecord {
  const routes = origins.map(({ id, head }): [string, RoutesRecord[string]] => {
    const via = peerKey({ kind: 'mesh', name: gatewayOf(id) })
    return [id, { via, reachable: false, floor: 0, quietAfter: 0, gone: true, head }]
  })
  return { kind: ROUTES.name, key: '', value: Object.fromEntries(routes) }
}

function savedRoutes(records: StoredRecords): RoutesRecord {
  return records.get(ROUTES, '') ?? {}
}

/** Every origin that this gateway knows. Those without a route are its own, present or former. */
export class Routes {
  readonly own: ReadonlySet<string>
  private readonly byOrigin = new Map<string, Route>()
  private readonly beforeWrite: (() => void)[] = []

  constructor(
    private readonly log: Log,
    private readonly journal: Journal,
    records: StoredRecords,
  ) {
    for (const [origin, { head: _, ...route }] of Object.entries(savedRoutes(records))) this.byOrigin.set(origin, route)
    const unrouted = [...log.origins()].filter((origin) => !this.byOrigin.has(origin))
    this.own = new Set(unrouted.filter((origin) => gatewayOf(origin) === gatewayOf(log.origin)))
    // This gateway under an earlier name, or another whose route the disk has lost.
    for (const origin of unrouted) if (!this.own.has(origin)) this.learn(origin).gone = true
  }

  get(origin: string): Route | undefined {
    return this.byOrigin.get(origin)
  }

  entries(): Iterable<[string, Route]> {
    return this.byOrigin
  }

  /** Throws if there are too many. */
  learn(origin: string): Route {
    const known = this.byOrigin.get(origin)
    if (known) return known
    if (this.byOrigin.size >= MAX_ORIGINS) throw new RangeError(`a tree may have ${MAX_ORIGINS} origins at most`)
    const route: Route = { via: undefined, reachable: false, floor: 0, quietAfter: 0, gone: false }
    this.byOrigin.set(origin, route)
    this.log.advance(origin, 0)
    this.save()
    return route
  }

  /** `onWrite` runs once, as the commit starts, when the log's heads are those that it will save. */
  save(onWrite?: () => void): void {
    if (onWrite) this.beforeWrite.push(onWrite)
    this.journal.save(ROUTES, '', this.record, this.prepare)
  }

  private readonly prepare = (): void => {
    for (const action of this.beforeWrite.splice(0)) action()
  }

  private readonly record = (): RoutesRecord =>
    Object.fromEntries([...this.byOrigin].map(([origin, route]) => [origin, { ...route, head: this.log.head(origin) }]))
}
