import { type Coordinates, earthCentredM } from '../places/globe.ts'
import type { Bound } from './box-tree.ts'
import type { Attribute } from './condition.ts'
import { readAttribute } from './condition-evaluator.ts'
import type { Message } from './message.ts'

/** Closed at both ends. */
export type Range = readonly [low: Bound, high: Bound]

/** An ordered quantity along which the index lays out filters and messages. */
export interface Axis {
  /** Equal for axes that measure the same thing. */
  readonly key: string
  /** The payload field that it reads, if it reads one. */
  readonly path?: readonly string[] | undefined
  /** Undefined if the message has no such quantity. */
  locate(message: Message): Range | undefined
}

/** Text is indexed by its start. That keeps its order, and gives the axis a greatest value. */
const indexedTextLength = 96
export const greatestText = '\uffff'.repeat(indexedTextLength)

/** Rounding must never make the index miss what the exact test would accept. */
const roundingSlackM = 0.01

export function toBound(value: string | number | boolean): Bound {
  return typeof value === 'string' ? value.slice(0, indexedTextLength) : Number(value)
}

export function textsStartingWith(prefix: string): Range {
  return [toBound(prefix), toBound(prefix + greatestText)]
}

/** An attribute has an axis for each type, since values of different types never compare. */
export function attributeAxis(attribute: Attribute, example: string | number | boolean): Axis {
  const type = typeof example
  const path = attribute.type === 'field' ? attribute.path : undefined
  return {
    key: `${type} ${attribute.type === 'field' ? JSON.stringify(path) : attribute.name}`,
    path,
    locate(message: Message): Range | undefined {
      const value = readAttribute(attribute, message)
      if (typeof value !== type) return undefined
      const bound = toBound(value as typeof example)
      return [bound, bound]
    },
  }
}

/** A place spans the names of all that is in it, so two places' ranges overlap when one holds the other. */
export function placeRange(place: string): Range {
  return textsStartingWith(`${place}.`)
}

export const placeAxis: Axis = {
  key: 'place',
  locate: ({ location }: Message): Range | undefined =>
    location?.place === undefined ? undefined : placeRange(location.place),
}

/** A straight line is never longer than the way over the surface, so a circle fits in a cube of its radius. */
export function globeRange(direction: number, centre: Coordinates, radiusM: number): Range {
  const centreM = earthCentredM(centre)[direction] as number
  return [centreM - radiusM - roundingSlackM, centreM + radiusM + roundingSlackM]
}

export const globeAxes: readonly Axis[] = [0, 1, 2].map((direction) => ({
  key: `globe ${direction}`,
  locate({ location }: Message): Range | undefined {
    const { lat, lon, accuracy = 0 } = location ?? {}
    return lat === undefined || lon === undefined ? undefined : globeRange(direction, { lat, lon }, accuracy)
  },
}))
