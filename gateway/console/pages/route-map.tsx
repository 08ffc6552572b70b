import type { JSX } from 'preact'
import type { PastMessage } from '../../services/archive/history-page.ts'
import { clockTime } from './wording.ts'

const METRES_A_DEGREE = 111_320
const SMALLEST_SPAN_M = 50

type Point = { x: number; y: number; time: string }

/** Each publisher's points, in metres east and south of the first of all. */
function routesIn(messages: readonly PastMessage[]): Map<string, Point[]> {
  const routes = new Map<string, Point[]>()
  let first: { lat: number; lon: number } | undefined
  for (const { publisher, time, location: { lat, lon } = {} } of messages) {
    if (lat === undefined || lon === undefined) continue
    first ??= { lat, lon }
    const east = (((lon - first.lon + 540) % 360) - 180) * Math.cos((first.lat * Math.PI) / 180)
    const points = routes.get(publisher) ?? []
    points.push({ x: east * METRES_A_DEGREE, y: (first.lat - lat) * METRES_A_DEGREE, time })
    routes.set(publisher, points)
  }
  return routes
}

/** North is up. There is no map under it, since the console asks no other host for anything. */
export function RouteMap({ messages }: { messages: readonly PastMessage[] }): JSX.Element | null {
  const routes = routesIn(messages)
  const all = [...routes.values()].flat()
  if (all.length < 2) return null
  const range = (values: number[]): [middle: number, span: number] => {
    const [low, high] = [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))]
    return [(low + high) / 2, high - low]
  }
  const [[midX, spanX], [midY, spanY]] = [range(all.map(({ x }) => x)), range(all.map(({ y }) => y))]
  const widthM = 1.2 * Math.max(spanX, 2 * spanY, SMALLEST_SPAN_M)
  const onScreen = ({ x, y }: Point): [number, number] => [
    400 + ((x - midX) * 800) / widthM,
    200 + ((y - midY) * 800) / widthM,
  ]
  return (
    <section class="card route">
      <svg viewBox="0 0 800 400" role="img" aria-label="Route">
        {[...routes].map(([name, points]) => {
          const last = points.at(-1) as Point
          const [x, y] = onScreen(last)
          return (
            <g key={name}>
              <polyline points={points.map(onScreen).join(' ')} />
              <circle cx={x} cy={y} r={6} />
              <text x={x} y={y - 12} text-anchor={x > 400 ? 'end' : 'start'}>
                {name}, {clockTime(last.time)}
              </text>
            </g>
          )
        })}
      </svg>
      <small>
        North is up, and the picture is {widthM < 2000 ? `${Math.round(widthM)} m` : `${Math.round(widthM / 1000)} km`}{' '}
        wide.
      </small>
    </section>
  )
}
