import type { Bound } from '../../places/box-tree.ts'
import { type Coordinates, earthCentredM } from '../../places/globe.ts'
import type { Attribute } from '../conditions/condition.ts'
import { readAttribute } from '../conditions/condition-evaluator.ts'
import type { Message } from '../message.ts'

export interface Constraint {
  readonly axis: Axis
  readonly range: Range
}

/** The messages that meet all of these constraints, each on an axis of its own. With none, that is every message. */
export type Region = readonly Constraint[]

/** Closed at both ends. */
export type Range = readonly [low: Bound, high: Bound]

/** An ordered quantity along which the index lays out filters and messages. */
export interface Axis {
  /** Equal for axes that measure the same thing. */
  readonly key: string
  /** The payload field that it reads, if it reads one. */
  readonly path?: readonly string[] | undefined
  /** Whether a message always lies at one point of it, rather than over a range. */
  readonly locatesPoints?: boolean
  /** Undefined if the message has no such quantity. One in several places is asked once for each `place`. */
  locate(message: Message, place: string | undefined): Range | undefined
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
  const start = prefix.slice(0, indexedTextLength)
  const last = start.charCodeAt(start.length - 1)
  // With its last character raised by one, it is just past all that starts with it.
  return [start, last < 0xffff ? start.slice(0, -1) + String.fromCharCode(last + 1) : greatestText]
}

/** An attribute has an axis for each type, since values of different types never compare. */
export function attributeAxis(attribute: Attribute, example: string | number | boolean): Axis {
  const type = typeof example
  const path = attribute.type === 'field' ? attribute.path : undefined
  return {
    key: `${type} ${attribute.type === 'field' ? JSON.stringify(path) : attribute.name}`,
    path,
    locatesPoints: true,
    locate(message: Message): Range | undefined {
      const value = readAttribute(attribute, message)
      if (typeof value !== type) return undefined
      const bound = toBound(value as typeof example)
      return [bound, bound]
    },
  }
}

/** The place, `depth` levels down the tree, that a message is at or within. */
export function enclosingPlaceAxis(depth: number): Axis {
  return {
    key: `place ${depth}`,
    locatesPoints: true,
    locate(_: Message, place: string | undefined): Range | undefined {
      if (place === undefined) return undefined
      let end = place.indexOf('.')
      for (let level = 1; level < depth && end >= 0; level++) end = place.indexOf('.', end + 1)
      const bound = toBound(end < 0 ? place : place.slice(0, end))
      return [bound, bound]
    },
  }
}

export const exactPlaceAxis: Axis = {
  key: 'place',
  locatesPoints: true,
  locate: (_, place) => (place === undefined ? undefined : [toBound(place), toBound(place)]),
}

export const floorAxis: Axis = {
  key: 'floor',
  locatesPoints: true,
  locate: ({ location }) => location && [toBound(location.floor ?? ''), toBound(location.floor ?? '')],
}

export const planAxes = { x: planAxis('x'), y: planAxis('y') }

function planAxis(direction: 'x' | 'y'): Axis {
  return {
    key: `plan ${direction}`,
    locate({ location }: Message): Range | undefined {
      const centreM = location?.[direction]
      const radiusM = (location?.accuracy ?? 0) + roundingSlackM
      return centreM === undefined ? undefined : [centreM - radiusM, centreM + radiusM]
    },
  }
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
