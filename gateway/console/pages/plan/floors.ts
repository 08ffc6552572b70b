import type { Point } from '../../../places/plane.ts'
import type { Located, Plan, PlanPlace, PlanRadio } from '../../api/plan.ts'

/** What an empty floor offers to draw on. */
const BLANK: Point[] = [
  [0, 0],
  [20, 12],
]

type Outlined = PlanPlace & { outline: readonly Point[] }

export interface Floor {
  name: string
  label: string
  /** Larger ones first, so that those inside them are on top. */
  outlined: Outlined[]
  /** Rooms and the like that have no outline. */
  undrawn: PlanPlace[]
  radios: PlanRadio[]
  image: Plan['images'][number] | undefined
}

export interface Box {
  left: number
  bottom: number
  right: number
  top: number
}

export function floorsOf({ places, radios, images }: Plan): Floor[] {
  const parents = new Set(places.map(({ name }) => name.slice(0, Math.max(0, name.lastIndexOf('.')))))
  const shown = places.filter(({ name, outline, kind }) => outline || (!parents.has(name) && kind !== 'zone'))
  const names = new Set([...shown, ...images].map(({ floor }) => floor))
  return [...(names.size > 0 ? names : [''])].map((name) => {
    const own = shown.filter(({ floor }) => floor === name)
    const label = places.find((place) => place.name === name)?.label
    return {
      name,
      label: name === '' ? 'Site' : label && !name.endsWith(label) ? label : name,
      outlined: own.filter((place): place is Outlined => !!place.outline).sort((a, b) => sizeOf(b) - sizeOf(a)),
      undrawn: own.filter((place) => !place.outline && place.name !== name),
      radios: radios.filter(({ floor }) => floor === name),
      image: images.find(({ floor }) => floor === name),
    }
  })
}

export function boxAround(points: readonly Point[]): Box {
  const end = (axis: 0 | 1, pick: (a: number, b: number) => number): number =>
    points.map((point) => point[axis]).reduce((a, b) => pick(a, b))
  return { left: end(0, Math.min), right: end(0, Math.max), bottom: end(1, Math.min), top: end(1, Math.max) }
}

function sizeOf({ outline }: Outlined): number {
  const { left, right, bottom, top } = boxAround(outline)
  return (right - left) * (top - bottom)
}

export function pointOf({ x, y }: { x?: number | undefined; y?: number | undefined }): Point | undefined {
  return x === undefined || y === undefined ? undefined : [x, y]
}

/** `roomy` leaves space around it to draw in. */
export function extentOf({ outlined, radios, image }: Floor, roomy: boolean): Box {
  const points: Point[] = outlined.flatMap(({ outline }) => outline)
  if (image) points.push([image.x, image.y], [image.x + image.width, image.y + image.height])
  if (points.length === 0) points.push(...BLANK)
  for (const point of radios.map(pointOf)) if (point) points.push(point)
  const { left, right, bottom, top } = boxAround(points)
  const margin = Math.max(right - left, top - bottom, 1) * (roomy && !image ? 0.25 : 0.05)
  return { left: left - margin, right: right + margin, bottom: bottom - margin, top: top + margin }
}

export function holds(outline: readonly Point[], [x, y]: Point): boolean {
  let inside = false
  for (const [index, [x1, y1]] of outline.entries()) {
    const [x2, y2] = outline.at(index - 1) as Point
    if (y1 > y !== y2 > y && x < x1 + ((y - y1) * (x2 - x1)) / (y2 - y1)) inside = !inside
  }
  return inside
}

export function isOnPlan(object: Located, floor: Floor): boolean {
  return pointOf(object) !== undefined && object.place !== undefined && (object.floor ?? '') === floor.name
}
