import type { Qos } from '../gateway/log/publication.ts'
import type { Random } from './random.ts'
import type { SimulatedClient } from './simulated-client.ts'
import type { Simulation } from './simulation.ts'
import type { Traffic } from './traffic.ts'

const NOTICES = '$me/notices'
const FILTERS = [
  '#',
  'alarm/#',
  'alarm/+',
  'alarm/fire',
  '+/fire',
  'door/#',
  'door/+/lock',
  'job/new',
  'probe/+',
  '$where/level > 4/alarm/#',
  '$where/level > 4/door/#',
  '$where/level < 7/#',
  '$where/level > 1 and level < 6/+/+',
]
/** On a backbone these take the place of two others, so that sites select by `overlay.routeBy`. */
const PINNED: Record<string, string> = {
  '$where/level > 4/alarm/#': '$where/level in (0, 3, 5, 6, 9)/alarm/#',
  '$where/level < 7/#': '$where/level in (1, 2, 3, 4, 5, 6, 8) and level < 7/#',
}
const RETRY_MS = 500

export interface Move {
  afterMs: number
  from: string
  to: string
}

/** A client that roams at random, and changes its subscriptions as it goes. */
export class Handset {
  readonly moves: Move[] = []
  private readonly client: SimulatedClient
  private readonly gateways: string[]
  private readonly window: number
  private readonly restingPlace: string
  /** Like a real client, it asks for a clean start until one is granted. */
  private wantsCleanStart = false
  /** What it will do as soon as it is connected. */
  private readonly errands: (() => void)[] = []

  constructor(
    readonly id: string,
    private readonly site: Simulation,
    private readonly random: Random,
    private readonly traffic: Traffic,
  ) {
    this.client = site.client(id)
    this.gateways = [...site.gateways.keys()]
    this.window = random.pick([1, 2, 8, 32])
    this.restingPlace = random.pick(this.gateways)
    this.client.reusesPacketIds = random.chance(0.3)
    this.client.onConnected = (): void => {
      this.wantsCleanStart = false
      for (const errand of this.errands.splice(0)) errand()
    }
  }

  /** `amongStrands`: other clients publish too, so it does not subscribe to everything. */
  schedule(busyMs: number, amongStrands: boolean): void {
    const { random, site, client } = this
    const filters: string[] = []
    const all = this.site.layout.carriers ? FILTERS.map((filter) => PINNED[filter] ?? filter) : FILTERS
    const choices = amongStrands ? all.filter((filter) => filter !== '#') : all
    const subscribe = (afterMs: number, filter = random.pick(choices)): void => {
      const qos = random.pick<Qos>([1, 2])
      filters.push(filter)
      this.whenConnected(afterMs, () => client.subscribe(filter, qos))
    }
    this.move(0, random.pick(this.gateways))
    for (let count = 1 + random.below(3); count > 0; count--) subscribe(0)
    if (random.chance(0.5)) subscribe(0, NOTICES)

    const times = Array.from({ length: 2 + random.below(8) }, () => random.between(50, busyMs))
    for (const afterMs of times.sort((a, b) => a - b)) {
      if (random.chance(0.6)) {
        const leave = random.pick(['drop', 'disconnect'] as const)
        site.timeline.after(Math.max(20, afterMs - random.between(0, random.pick([20, 2000]))), () => client[leave]())
      }
      const clean = random.chance(0.08)
      this.move(afterMs, random.pick(this.gateways), clean)
      if (clean) subscribe(afterMs)
      for (let againMs = afterMs; random.chance(0.25); ) {
        againMs += random.between(1, random.pick([10, 60, 400]))
        this.move(againMs, random.chance(0.4) ? (this.moves.at(-1) as Move).from : random.pick(this.gateways))
      }
      if (random.chance(0.6)) this.traffic.burst(afterMs - random.between(0, 40))
      if (random.chance(0.3)) this.traffic.burstFrom(client, afterMs - random.between(0, 30))
      if (random.chance(0.25)) subscribe(afterMs + random.pick([0, 20, 300]))
      if (random.chance(0.15)) {
        const filter = random.pick(filters)
        this.whenConnected(afterMs + random.pick([0, 20, 300]), () => client.unsubscribe(filter))
      }
    }
  }

  /** Subscribes at that gateway, and is away from then until the end. */
  scheduleAbsence(gateway: string): void {
    const { client, random } = this
    const qos = random.pick<Qos>([1, 2])
    this.move(0, gateway)
    for (const filter of ['alarm/#', 'door/#']) this.whenConnected(0, () => client.subscribe(filter, qos))
    this.site.timeline.after(random.between(200, 600), () => client.disconnect())
  }

  /** Connects for good, and listens for the notices that have waited. */
  comeToRest(): void {
    const attend = (): void => {
      if (!this.client.at) {
        this.errands.push(() => this.client.subscribe(NOTICES))
        this.connect(this.restingPlace)
      }
      this.site.timeline.after(RETRY_MS, attend)
    }
    this.whenConnected(0, () => this.client.subscribe(NOTICES))
    attend()
  }

  private move(afterMs: number, to: string, clean = false): void {
    this.moves.push({ afterMs, from: this.moves.at(-1)?.to ?? to, to })
    this.site.timeline.after(afterMs, () => {
      this.wantsCleanStart ||= clean
      this.connect(to)
    })
  }

  private connect(gateway: string): void {
    this.client.connect(gateway, { cleanStart: this.wantsCleanStart, window: this.window })
  }

  private whenConnected(afterMs: number, errand: () => void): void {
    this.site.timeline.after(afterMs, () => (this.client.connected ? errand() : this.errands.push(errand)))
  }
}
