import type { Clock } from '../base/clock.ts'
import { isMeasured } from '../devices/decoding/sighting-payload.ts'
import type { Observation } from '../devices/observation.ts'
import type { Channel, Mesh } from '../overlay/mesh/mesh.ts'

/** A survey that stops asking is forgotten after this, so one that is killed leaves nothing behind. */
const LEASE_MS = 5000
const MAX_SURVEYS = 16
const MAX_WAITING_SIGHTINGS = 10_000

export type SurveySighting = [receiver: string, rssi: number]

/** Without `sightings` it asks for them. */
interface SurveyMessage {
  device: string
  sightings?: SurveySighting[]
}

interface Lease {
  device: string
  member: string
  untilMs: number
  /** Only where the survey is made. */
  waiting: SurveySighting[]
}

/** Brings the whole site's sightings of a surveyor's badge from its owner to the gateway where the survey is made. */
export class SurveyListener {
  readonly #self: string
  readonly #clock: Clock
  readonly #channel: Channel<SurveyMessage>
  #leases: Lease[] = []

  constructor(mesh: Mesh, clock: Clock) {
    this.#self = mesh.self
    this.#clock = clock
    this.#channel = mesh.channel<SurveyMessage>('survey', ({ device, sightings }, from) => {
      if (sightings) this.#keep(device, sightings)
      else this.#renew(device, from)
    })
  }

  /** Gives what has been heard of `device` since the last call. Every member is asked, as the owner may change. */
  collect(device: string): SurveySighting[] {
    const lease = this.#renew(device, this.#self)
    if (!lease) throw new Error(`at most ${MAX_SURVEYS} badges can survey a site at once.`)
    this.#channel.broadcast({ device })
    return lease.waiting.splice(0)
  }

  /** Takes the observations of devices that this gateway owns. */
  observe(observations: readonly Observation[]): void {
    if (this.#leases.length === 0) return
    this.#expire()
    for (const { device, member } of this.#leases) {
      const sightings = observations.flatMap(({ device: sighted, heard }): SurveySighting[] =>
        sighted === device && heard && isMeasured(heard.rssi) ? [[heard.receiver, heard.rssi]] : [],
      )
      if (member === this.#self) this.#keep(device, sightings)
      else if (sightings.length > 0) this.#channel.send(member, { device, sightings })
    }
  }

  #keep(device: string, sightings: SurveySighting[]): void {
    const waiting = this.#find(device, this.#self)?.waiting
    waiting?.push(...sightings.slice(0, MAX_WAITING_SIGHTINGS - waiting.length))
  }

  #renew(device: string, member: string): Lease | undefined {
    this.#expire()
    if (!this.#find(device, member) && this.#leases.length < MAX_SURVEYS) {
      this.#leases.push({ device, member, untilMs: 0, waiting: [] })
    }
    const lease = this.#find(device, member)
    if (lease) lease.untilMs = this.#clock.monotonicMs() + LEASE_MS
    return lease
  }

  #find(device: string, member: string): Lease | undefined {
    return this.#leases.find((lease) => lease.device === device && lease.member === member)
  }

  #expire(): void {
    const nowMs = this.#clock.monotonicMs()
    this.#leases = this.#leases.filter(({ untilMs }) => untilMs > nowMs)
  }
}
