import { type Break, detourOutages, NOTICE_MS } from './checker-detours.ts'
import type { Happening } from './history.ts'

/** Across sites: a call that was lost times out after 5 s, or a dial does, and the next waits up to 5 s for its turn. */
const BACKBONE_RECOVERY_MS = 10_000

/** The others have given up a silent member within this time, and then serve its messages from the second copy. */
const GIVE_UP_MS = 5000
/** An acknowledgement may reach its publisher this long after its gateway has died. */
const ON_ITS_WAY_MS = 10

/** Nobody is told of these. A link that loses some of its packets may never be given up. */
const NOTICE: Partial<Record<Happening['type'], number>> = {
  stall: NOTICE_MS,
  'one-way': NOTICE_MS,
  crash: NOTICE_MS,
  lossy: Number.POSITIVE_INFINITY,
}

export interface Period {
  fromMs: number
  untilMs: number
}

export interface Path {
  between: [string, string]
  kind: 'mesh' | 'uplink' | 'backbone'
  /** The longest that a message takes over it. */
  delayMs: number
}

const wireName = (ends: readonly string[]): string => `wire ${ends.toSorted().join(' ')}`

/** When each gateway, disk and wire was out of order, and so who could not reach whom. */
export class Outages {
  /** Clock jumps are not counted: they excuse nothing. */
  count = 0
  private readonly periods = new Map<string, Break[]>()
  /** By wire, for the mesh links that have been broken: when their ends had no link, direct or relayed. */
  private readonly unrelayed = new Map<string, Period[]>()

  private readonly destroyedMs = new Map<string, number[]>()

  constructor(
    history: readonly Happening[],
    private readonly wires: readonly Path[],
    readonly recoveryMs: number,
  ) {
    for (const happening of history) {
      const { type, atMs } = happening
      if ('between' in happening) this.note(wireName(happening.between), type !== 'heal', atMs, NOTICE[type])
      else if (type === 'crash' || type === 'stop' || type === 'start') {
        this.note(`gateway ${happening.gateway}`, type !== 'start', atMs, NOTICE[type])
      } else if (type === 'wipe')
        this.destroyedMs.set(happening.gateway, [...this.destructionsOf(happening.gateway), atMs])
      else if (type === 'disk-full' || type === 'disk-freed') {
        this.note(`disk ${happening.gateway}`, type === 'disk-full', atMs)
      } else if (type === 'disk-hung' || type === 'disk-resumed') {
        this.note(`hung ${happening.gateway}`, type === 'disk-hung', atMs)
      }
    }
    for (const { kind, between } of wires) {
      if (kind !== 'mesh' || !this.periods.has(wireName(between))) continue
      const mesh = {
        members: this.meshOf(between[0]),
        ofWire: (a: string, b: string): Break[] => this.periods.get(wireName([a, b])) ?? [],
        ofGateway: (name: string): Break[] => this.periods.get(`gateway ${name}`) ?? [],
      }
      this.unrelayed.set(wireName(between), detourOutages(between, mesh, recoveryMs))
    }
  }

  crashes(gateway: string): Period[] {
    return this.periods.get(`gateway ${gateway}`) ?? []
  }

  /** Whether the gateway lost its data folder in that time. */
  wasDestroyed(gateway: string, fromMs: number, untilMs: number): boolean {
    return this.destructionsOf(gateway).some((atMs) => atMs >= fromMs && atMs <= untilMs)
  }

  /** Full or hung, each until the gateway has tried its disk again. */
  fullDisks(gateway: string): Period[] {
    const periods = [`disk ${gateway}`, `hung ${gateway}`].flatMap((part) => this.periods.get(part) ?? [])
    return periods.map(({ fromMs, untilMs }) => ({ fromMs, untilMs: untilMs + this.recoveryMs }))
  }

  hungDisks(gateway: string): Period[] {
    return this.periods.get(`hung ${gateway}`) ?? []
  }

  /**
   * Whether the gateway died before its failing disk could take what it had answered then, and was to write `withinMs`,
   * while no member of its mesh stayed up and linked from then until the gateway was back.
   */
  diedAlone(gateway: string, answeredMs: number, withinMs = 0): boolean {
    const death = this.deathBeforeSaving(gateway, answeredMs, withinMs)
    if (!death) return false
    const links = this.wires.filter(({ kind, between }) => kind === 'mesh' && between.includes(gateway))
    return links.every(({ between }) => {
      const member = between[1 - between.indexOf(gateway)]
      return this.brokenBetween(...between, (part) => part === `gateway ${member}` || part === wireName(between)).some(
        ({ fromMs, untilMs }) => untilMs >= answeredMs && fromMs <= death.untilMs + this.recoveryMs,
      )
    })
  }

  /** When something on the way from one to the other, they included, was broken or still recovering. In order. */
  between(a: string, b: string): Period[] {
    return this.brokenBetween(a, b, () => true)
  }

  /**
   * As `between`, for a message that `origin` acknowledged then. If it was destroyed afterwards, that holds the message
   * up only until it is given up. From then on, any member of its mesh may be the one that has the copy.
   */
  holdingUp(origin: string, acknowledgedMs: number, to: string): Period[] {
    const destroyedMs = this.destructionsOf(origin).find((atMs) => atMs >= acknowledgedMs - ON_ITS_WAY_MS)
    if (destroyedMs === undefined || !this.inOneMesh(origin, to)) return this.between(origin, to)
    const others = this.meshOf(origin).filter((name) => name !== origin)
    return [
      ...this.between(origin, to).filter(({ fromMs }) => fromMs < destroyedMs),
      { fromMs: destroyedMs, untilMs: destroyedMs + GIVE_UP_MS + this.recoveryMs },
      ...this.between(to, to),
      ...others.flatMap((name) => this.between(name, to)),
    ].sort((a, b) => a.untilMs - b.untilMs)
  }

  /** As `between`, without the disks: a gateway whose disk fails still talks to the others. */
  apart(a: string, b: string): Period[] {
    // Between sites it does not, since a carrier sends only what it has on disk.
    return this.brokenBetween(a, b, (part) => this.atTwoSites(a, b) || !/^(disk|hung) /.test(part))
  }

  /** A replacement knows nothing of its site until it has been in touch with every member. Nothing once it has. */
  beforeJoining(gateway: string, atMs: number): Period | undefined {
    const destroyedMs = this.destructionsOf(gateway).findLast((each) => each <= atMs)
    if (destroyedMs === undefined) return undefined
    const others = this.meshOf(gateway).filter((member) => member !== gateway)
    const first = others.flatMap(
      (member) => this.apart(member, gateway).find(({ untilMs }) => untilMs > destroyedMs) ?? [],
    )
    const untilMs = Math.max(...first.map((period) => period.untilMs))
    return atMs <= untilMs ? { fromMs: destroyedMs, untilMs } : undefined
  }

  /** The last outage between the two that touches that time. */
  during(a: string, b: string, fromMs: number, untilMs: number): Period | undefined {
    return this.between(a, b).findLast((period) => period.fromMs <= untilMs && period.untilMs >= fromMs)
  }

  /** How long word from one can take to reach the other. */
  delayBetween(a: string, b: string): number {
    if (this.atTwoSites(a, b)) return this.delayToCluster(a) + this.delayToCluster(b)
    const route = this.route(a, b)
    const onRoute = this.wires.filter(({ between }) => between.every((name) => route.includes(name)))
    const hops = ({ between }: Path): number =>
      this.unrelayed.has(wireName(between)) ? this.meshOf(between[0]).length - 1 : 1
    return onRoute.reduce((sum, wire) => sum + wire.delayMs * hops(wire), 0)
  }

  /** How long a message can take. On its way to another site it may wait for the answer to the burst before it. */
  transitMs(from: string, to: string): number {
    return this.delayBetween(from, to) + (this.atTwoSites(from, to) ? 2 * this.delayToCluster(from) : 0)
  }

  /** How long two gateways count as out of reach once what was broken between them is mended. */
  recoveryBetween(a: string, b: string): number {
    return this.atTwoSites(a, b) ? BACKBONE_RECOVERY_MS : this.recoveryMs
  }

  isCutOffFromCluster(gateway: string, atMs: number): boolean {
    const periods = this.partsToCluster(gateway).flatMap((part) => this.periodsOf(part))
    return periods.some(({ fromMs, untilMs }) => fromMs <= atMs + NOTICE_MS && untilMs + BACKBONE_RECOVERY_MS >= atMs)
  }

  inOneMesh(a: string, b: string): boolean {
    return a === b || this.wires.some(({ between, kind }) => kind === 'mesh' && wireName(between) === wireName([a, b]))
  }

  atTwoSites(a: string, b: string): boolean {
    return this.wires.some(({ kind }) => kind === 'backbone') && !this.inOneMesh(a, b)
  }

  deathBeforeSaving(gateway: string, answeredMs: number, withinMs: number): Period | undefined {
    const failing = this.fullDisks(gateway).filter(({ fromMs }) => fromMs <= answeredMs + withinMs)
    return this.crashes(gateway).find(
      ({ fromMs }) => fromMs >= answeredMs && failing.some(({ untilMs }) => fromMs <= untilMs),
    )
  }

  private brokenBetween(a: string, b: string, counts: (part: string) => boolean): Period[] {
    const twoSites = this.atTwoSites(a, b)
    const parts = twoSites ? [...this.partsToCluster(a), ...this.partsToCluster(b)] : this.partsBetween(a, b)
    const recoveryMs = this.recoveryBetween(a, b)
    const joined: Period[] = []
    const periods = parts.filter(counts).flatMap((part) => this.periodsOf(part))
    for (const { fromMs, untilMs } of periods.sort((x, y) => x.fromMs - y.fromMs)) {
      const last = joined.at(-1)
      if (last && fromMs <= last.untilMs) last.untilMs = Math.max(last.untilMs, untilMs + recoveryMs)
      else joined.push({ fromMs, untilMs: untilMs + recoveryMs })
    }
    return joined
  }

  private destructionsOf(gateway: string): number[] {
    return this.destroyedMs.get(gateway) ?? []
  }

  private periodsOf(part: string): Period[] {
    return this.unrelayed.get(part) ?? this.periods.get(part) ?? []
  }

  private meshOf(member: string): string[] {
    const links = this.wires.filter(({ kind, between }) => kind === 'mesh' && between.includes(member))
    return [...new Set(links.flatMap(({ between }) => between))]
  }

  private partsBetween(a: string, b: string): string[] {
    const route = this.route(a, b)
    return route.flatMap((name, hop) => [
      `gateway ${name}`,
      `disk ${name}`,
      `hung ${name}`,
      wireName([name, route[hop + 1] ?? '']),
    ])
  }

  /** Word goes through the carrier, even from a gateway that could be one. */
  private delayToCluster(name: string): number {
    const ways = this.wires.filter(({ kind, between }) => kind === 'backbone' && this.inOneMesh(name, between[0]))
    return Math.max(...ways.map(({ between, delayMs }) => this.delayBetween(name, between[0]) + delayMs))
  }

  /** Any of the site's candidates may be its carrier. */
  private partsToCluster(name: string): string[] {
    return this.wires
      .filter(({ kind, between }) => kind === 'backbone' && this.inOneMesh(name, between[0]))
      .flatMap(({ between }) => [...this.partsBetween(name, between[0]), wireName(between)])
  }

  /** In a tree of meshes the shortest way is the only one used, though a link on it may be relayed. */
  private route(from: string, to: string): string[] {
    const routes = new Map([[from, [from]]])
    for (const [name, route] of routes) {
      if (name === to) return route
      for (const { between } of this.wires) {
        const next = between[1 - between.indexOf(name)]
        if (next !== undefined && !routes.has(next)) routes.set(next, [...route, next])
      }
    }
    throw new Error(`no wires lead from "${from}" to "${to}"`)
  }

  private note(part: string, broken: boolean, atMs: number, noticeMs = 0): void {
    const periods = this.periods.get(part) ?? []
    const open = periods.find(({ untilMs }) => untilMs === Number.POSITIVE_INFINITY)
    this.periods.set(part, periods)
    if (open && !broken) open.untilMs = atMs
    if (open || !broken) return
    periods.push({ fromMs: atMs, untilMs: Number.POSITIVE_INFINITY, noticeMs })
    this.count++
  }
}
