import type { Cancel, Clock } from '../base/clock.ts'
import type { ThrottledWarnings } from '../base/throttled-warnings.ts'
import type { Channel, Mesh, OwnerOf } from '../overlay/mesh/mesh.ts'
import type { Observation } from './observation.ts'

const BATCH_MS = 100
/** The owner waits this long for the other radios' copies of an advertisement. */
const GATHER_MS = 200
/** Copies of one advertisement may seem this far apart, and are kept together. */
export const SPREAD_MS = 50
/** A new owner waits this long, as the others may notice the change a second later. */
const WARM_UP_MS = 1200
/** Longer than it takes to notice a dead owner, or to start, and then to warm up. */
const KEEP_MS = 6000
const MAX_KEPT = 50_000
const OBSERVATIONS_PER_MESSAGE = 512

interface Kept {
  observation: Observation
  /** The member that it was last sent to. */
  sentTo?: string | undefined
}

interface RelayOptions {
  mesh: Mesh
  clock: Clock
  warnings: ThrottledWarnings
  /** Of devices that this gateway owns, oldest first. */
  onObservations(observations: Observation[]): void
}

/** Brings each observation to the device's owner. Those of the last seconds are sent again if the owner changes. */
export class ObservationRelay {
  readonly #ports: RelayOptions
  /** On the wire, `atMs` is counted from the moment of sending. */
  readonly #channel: Channel<Observation[]>
  /** Made here, oldest first. */
  #own: Kept[] = []
  #unrouted: Kept[] = []
  /** For this gateway, which may not yet know that it owns them. */
  #inbox: Observation[] = []
  #warmUps: { untilMs: number; formerOwnerOf: OwnerOf }[] = []
  #cancelTick: Cancel | undefined
  #stopped = false

  constructor(options: RelayOptions) {
    const { mesh, clock } = options
    this.#ports = options
    this.#channel = mesh.channel('observations', (observations) => {
      const nowMs = clock.monotonicMs()
      for (const observation of observations) {
        observation.atMs += nowMs
        this.#keep(this.#inbox, observation)
      }
    })
    mesh.onOwnersChange((formerOwnerOf) => {
      const nowMs = clock.monotonicMs()
      const startedAlone = mesh.alone && formerOwnerOf(mesh.self) === undefined
      this.#warmUps = this.#warmUps.filter(({ untilMs }) => untilMs > nowMs)
      if (!startedAlone) this.#warmUps.push({ untilMs: nowMs + WARM_UP_MS, formerOwnerOf })
      this.#unrouted = [...this.#own, ...this.#unrouted]
      this.#own = []
      if (this.#unrouted.length > 0) this.#tickLater()
    })
  }

  take(observation: Observation): void {
    const { mesh, onObservations } = this.#ports
    const waiting = this.#inbox.length + this.#unrouted.length > 0
    if (mesh.alone && !waiting) onObservations([observation])
    else this.#keep(this.#unrouted, { observation })
  }

  /** Sends the owners what waits for the next batch. */
  hurry(): void {
    if (this.#unrouted.length > 0) this.#route(this.#ports.clock.monotonicMs())
  }

  warmUpLeftMs(device: string): number {
    const { mesh, clock } = this.#ports
    const waits = this.#warmUps.filter(({ formerOwnerOf }) => !mesh.alone && formerOwnerOf(device) !== mesh.self)
    return Math.max(0, ...waits.map(({ untilMs }) => untilMs - clock.monotonicMs()))
  }

  /** Hands over all that has come of the device, without waiting for more. */
  flush(device: string): void {
    const { mesh, clock, onObservations } = this.#ports
    if (!mesh.owns(device)) return
    this.#route(clock.monotonicMs())
    const due = this.#inbox.filter((observation) => observation.device === device)
    if (due.length === 0) return
    this.#inbox = this.#inbox.filter((observation) => observation.device !== device)
    onObservations(due.sort((a, b) => a.atMs - b.atMs))
  }

  stop(): void {
    this.#stopped = true
    this.#cancelTick?.()
  }

  #keep<Item>(list: Item[], item: Item): void {
    if (list.length < MAX_KEPT) list.push(item)
    else this.#ports.warnings.warn('relay', `over ${MAX_KEPT} sightings are waiting, so the newest are dropped`)
    this.#tickLater()
  }

  #tickLater(): void {
    if (this.#stopped) return
    this.#cancelTick ??= this.#ports.clock.after(BATCH_MS, () => {
      this.#cancelTick = undefined
      const nowMs = this.#ports.clock.monotonicMs()
      this.#route(nowMs)
      this.#release(nowMs)
      if (this.#inbox.length + this.#unrouted.length > 0) this.#tickLater()
    })
  }

  #route(nowMs: number): void {
    const { mesh } = this.#ports
    if (!mesh.settled) return
    const batches = new Map<string, Observation[]>()
    for (const kept of this.#unrouted.splice(0)) {
      const { observation, sentTo } = kept
      if (nowMs - observation.atMs > KEEP_MS) continue
      const owner = mesh.ownerOf(observation.device) as string
      kept.sentTo = owner
      if (!mesh.alone) this.#own.push(kept)
      if (owner === sentTo) continue
      if (owner === mesh.self) {
        this.#keep(this.#inbox, observation)
        continue
      }
      const batch = batches.get(owner) ?? []
      batch.push({ ...observation, atMs: Math.round(observation.atMs - nowMs) })
      batches.set(owner, batch)
    }
    const firstFresh = this.#own.findIndex(({ observation }) => nowMs - observation.atMs <= KEEP_MS)
    this.#own.splice(0, firstFresh < 0 ? this.#own.length : Math.max(firstFresh, this.#own.length - MAX_KEPT))
    for (const [owner, batch] of batches) this.#send(owner, batch)
  }

  #send(owner: string, batch: Observation[]): void {
    const { mesh, warnings } = this.#ports
    while (batch.length > 0 && mesh.isWritable(owner)) {
      this.#channel.send(owner, batch.splice(0, OBSERVATIONS_PER_MESSAGE))
    }
    if (batch.length > 0) warnings.warn(`relay ${owner}`, `the link to "${owner}" is full, so sightings are dropped`)
  }

  #release(nowMs: number): void {
    const { mesh, onObservations } = this.#ports
    this.#warmUps = this.#warmUps.filter(({ untilMs }) => untilMs > nowMs)
    const gatherMs = mesh.alone ? 0 : GATHER_MS
    const dueThroughMs = new Map<string, number>()
    for (const { device, atMs } of this.#inbox) {
      if (nowMs - atMs < gatherMs || !mesh.owns(device)) continue
      if (this.#warmUps.some(({ formerOwnerOf }) => formerOwnerOf(device) !== mesh.self)) continue
      dueThroughMs.set(device, Math.max(atMs + SPREAD_MS, dueThroughMs.get(device) ?? atMs))
    }
    const due: Observation[] = []
    const waiting: Observation[] = []
    for (const observation of this.#inbox) {
      const { device, atMs } = observation
      if (atMs <= (dueThroughMs.get(device) ?? Number.NEGATIVE_INFINITY)) due.push(observation)
      else if (nowMs - atMs <= KEEP_MS || mesh.owns(device)) waiting.push(observation)
    }
    this.#inbox = waiting
    if (due.length > 0) onObservations(due.sort((a, b) => a.atMs - b.atMs))
  }
}
