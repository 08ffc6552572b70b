import { escapeLevel } from '../filters/topic.ts'
import type { Clock } from '../log/clock.ts'
import type { Publish } from '../log/publication.ts'
import { copyLocation, type Position, type Source, sameLocation } from './position.ts'

const SOURCES: readonly Source[] = ['ble', 'gps', 'fixed', 'self', 'carrier']

export interface Announced extends Position {
  lost: boolean
  wallMs: number
}

const utf8 = new TextDecoder()

/** Keeps each retained `waypost/location/<object>` true. It holds one entry for each, until that is cleared. */
export class LocationTopics {
  readonly #clock: Clock
  readonly #publish: Publish
  readonly #announced = new Map<string, Announced>()

  constructor(clock: Clock, publish: Publish) {
    this.#clock = clock
    this.#publish = publish
  }

  objects(): Iterable<string> {
    return this.#announced.keys()
  }

  /** Publishes if the topic says anything else. Every GPS fix is news, since it shows that the receiver works. */
  announce(object: string, position: Position): void {
    const { location, source, speed } = position
    const before = this.#announced.get(object)
    const samePlace = before?.lost ? false : before?.location.place === location.place
    const unchanged = samePlace && before?.source === source && sameLocation(before.location, location)
    if (unchanged && source !== 'gps') return
    const wallMs = this.#clock.wallMs()
    this.#announced.set(object, { ...position, lost: false, wallMs })
    const body = { object, time: new Date(wallMs).toISOString(), place: null, ...location, speed, source }
    // A change of source is written too: it decides what is believed after a restart.
    const durable = !samePlace || (location.place !== undefined && before?.source !== source)
    this.#publish({ ...retainedOn(object), body, location, ...(durable ? { qos: 1 } : { qos: 0, volatile: true }) })
  }

  announceLost(object: string): void {
    const before = this.#announced.get(object)
    if (!before || before.lost) return
    const { source, location } = before
    const wallMs = this.#clock.wallMs()
    this.#announced.set(object, { location, source, lost: true, wallMs })
    const body = {
      object,
      time: new Date(wallMs).toISOString(),
      place: null,
      lastPlace: location.place ?? null,
      source,
    }
    // Located where it was, so that those who follow that place learn that it has gone.
    this.#publish({ ...retainedOn(object), body, location, qos: 1 })
  }

  clear(object: string): void {
    if (this.#announced.delete(object)) this.#publish({ ...retainedOn(object), body: undefined, qos: 1 })
  }

  /** Takes a retained message from before a restart. Gives `undefined` if it is unreadable or out of date. */
  restore(object: string, payload: Uint8Array): Announced | undefined {
    const announced = this.#announced.has(object) ? undefined : parse(payload)
    if (announced) this.#announced.set(object, announced)
    return announced
  }
}

function retainedOn(object: string): { topic: string; retain: true; publisher: string } {
  return { topic: `waypost/location/${escapeLevel(object)}`, retain: true, publisher: object }
}

function parse(payload: Uint8Array): Announced | undefined {
  let body: Record<string, unknown>
  try {
    body = Object(JSON.parse(utf8.decode(payload)))
  } catch {
    return undefined
  }
  const source = SOURCES.find((known) => known === body.source)
  if (!source) return undefined
  const numbers = Object.fromEntries(Object.entries(body).filter(([, value]) => typeof value === 'number'))
  const location = copyLocation({ ...numbers, place: typeof body.place === 'string' ? body.place : undefined })
  return { location, source, lost: 'lastPlace' in body, wallMs: Date.parse(String(body.time)) || 0 }
}
