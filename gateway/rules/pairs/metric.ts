import { greatCircleDistanceM } from '../../places/globe.ts'
import type { Location } from '../../places/location.ts'

/** Objects are apart again only this much beyond `distance`, so that noise at the border raises nothing twice. */
const LEAVING_FACTOR = 1.1
const FAR_M = 100_000

/** How two changing values stand to a rule's condition. */
export interface Metric<Value> {
  /** How far the two may drift, together, before the condition changes. Below 0, it has. */
  margin(a: Value, b: Value, raised: boolean): number
  /** Infinity if it is no longer the same kind of value. */
  drift(from: Value, to: Value): number
  /** For the event. */
  describe(a: Value, b: Value): { details: Record<string, unknown>; uncertain: boolean }
}

/** An object that `awaitsCoordinates` could be anywhere in its place, and will soon say where. */
export type MyLocSubscriptions = Location & { awaitsCoordinates?: true }

export function proximity(distanceM: number): Metric<MyLocSubscriptions> {
  return {
    margin(a, b, raised) {
      if (a.awaitsCoordinates || b.awaitsCoordinates) return FAR_M
      const apartM = measuredM(a, b)
      if (apartM === undefined) return (a.place !== undefined && a.place === b.place) === raised ? FAR_M : -FAR_M
      return raised ? distanceM * LEAVING_FACTOR - apartM : apartM - distanceM || -Number.MIN_VALUE
    },
    drift(from, to) {
      const sameKind = from.place === to.place && from.floor === to.floor && kindOf(from) === kindOf(to)
      return sameKind ? (measuredM(from, to) ?? 0) : Number.POSITIVE_INFINITY
    },
    describe(a, b) {
      const apartM = measuredM(a, b)
      const distance = apartM === undefined || apartM === FAR_M ? undefined : Math.round(apartM * 10) / 10
      return { details: { distance }, uncertain: apartM === undefined }
    },
  }
}

/** Raised while the first value is more than `by` above the second. */
export function excess(by: number): Metric<number> {
  return {
    margin: (a, b, raised) => (raised ? a - b - by || -Number.MIN_VALUE : by - (a - b)),
    drift: (from, to) => Math.abs(to - from),
    describe: (a, b) => ({ details: { difference: Number((a - b).toPrecision(12)) }, uncertain: false }),
  }
}

function kindOf({ x, lat, awaitsCoordinates }: MyLocSubscriptions): string {
  return `${x === undefined} ${lat === undefined} ${awaitsCoordinates}`
}

/** Undefined where only places are known. What is on the floor above is not near. */
export function measuredM(a: Location, b: Location): number | undefined {
  if (a.x !== undefined && b.x !== undefined) {
    return a.floor === b.floor ? Math.min(FAR_M, Math.hypot(a.x - b.x, (a.y ?? 0) - (b.y ?? 0))) : FAR_M
  }
  if (a.lat === undefined || a.lon === undefined || b.lat === undefined || b.lon === undefined) return undefined
  return Math.min(FAR_M, greatCircleDistanceM({ lat: a.lat, lon: a.lon }, { lat: b.lat, lon: b.lon }))
}
