import type { JSX } from 'preact'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import type { Point } from '../../../places/plane.ts'
import type { Located } from '../../api/plan.ts'
import { boxAround, extentOf, type Floor, isOnPlan, pointOf } from './floors.ts'

const SNAP_PX = 12
const LINE_PX = 22
/** At a smaller scale they cover the places' names. */
const RADIO_NAMES_PX_PER_M = 25
const SCALE_BAR_PX = 130
const MIN_HEIGHT_PX = 320
/** The menu and the heading above the drawing. */
const CHROME_PX = 200

interface DrawingProps {
  floor: Floor
  objects: readonly Located[]
  zoom: number
  /** The corners of a place that is being drawn. */
  corners: readonly Point[]
  /** Given while the plan is being edited. */
  onPoint: ((point: Point) => void) | undefined
}

function Marker({ object, at: [x, y], radiusPx }: { object: Located; at: Point; radiusPx?: number }): JSX.Element {
  return (
    <g class={`marker ${object.kind}`} data-object={object.object} style={{ transform: `translate(${x}px, ${y}px)` }}>
      {radiusPx !== undefined && <circle class="accuracy" r={radiusPx} />}
      <circle class="dot" r={object.kind === 'fixed' ? 5 : 7} />
      <text x={12} y={4}>
        {object.label ?? object.object}
      </text>
    </g>
  )
}

/** One floor, to scale. It is drawn in pixels, so that words and markers keep their size. */
export function Drawing({ floor, objects, zoom, corners, onPoint }: DrawingProps): JSX.Element {
  const frame = useRef<HTMLDivElement>(null)
  const [framePx, setFramePx] = useState(0)
  useLayoutEffect(() => {
    const element = frame.current as HTMLDivElement
    const measure = (): void => setFramePx(element.offsetWidth)
    const resizing = new ResizeObserver(measure)
    resizing.observe(element)
    measure()
    return () => resizing.disconnect()
  }, [])

  const { left, right, bottom, top } = extentOf(floor, onPoint !== undefined)
  const tallestPx = Math.max(MIN_HEIGHT_PX, innerHeight - CHROME_PX)
  const pxPerM = zoom * Math.min(framePx / (right - left), tallestPx / (top - bottom))
  const [width, height] = [Math.floor((right - left) * pxPerM), Math.floor((top - bottom) * pxPerM) + LINE_PX]
  const px = ([x, y]: Point): Point => [(x - left) * pxPerM, (top - y) * pxPerM]
  const path = (points: readonly Point[]): string => points.map((point) => px(point).join()).join(' ')
  const barM = [1000, 500, 200, 100, 50, 20, 10, 5, 2].find((metres) => metres * pxPerM <= SCALE_BAR_PX) ?? 1

  /** A click near a corner takes that corner, so that neighbouring rooms share their walls. */
  const click = (event: MouseEvent): void => {
    const box = (event.currentTarget as Element).getBoundingClientRect()
    const [x, y] = [left + (event.clientX - box.left) / pxPerM, top - (event.clientY - box.top) / pxPerM]
    const known = floor.outlined.flatMap(({ outline }) => outline)
    const near = [...corners, ...known].find(([cx, cy]) => Math.hypot(cx - x, cy - y) * pxPerM < SNAP_PX)
    onPoint?.(near ?? [Math.round(x * 10) / 10, Math.round(y * 10) / 10])
  }

  // What is known only by its place is listed under the place's name.
  const listed = floor.outlined.flatMap(({ name, outline }) => {
    const box = boxAround(outline)
    const [x, y] = px([box.left, box.top])
    const inside = objects.filter((object) => object.place === name && !isOnPlan(object, floor))
    return inside.map((object, index) => ({ object, at: [x + 17, y + LINE_PX * (index + 1.9)] as Point }))
  })
  const measured = objects
    .filter((object) => isOnPlan(object, floor))
    .map((object) => ({ object, at: px(pointOf(object) as Point), radiusPx: (object.accuracy ?? 0) * pxPerM }))
  const { image } = floor

  return (
    <div class="drawing" ref={frame}>
      {framePx > 0 && (
        // biome-ignore lint/a11y/useKeyWithClickEvents: the editor's forms take the same coordinates from a keyboard
        <svg width={width} height={height} onClick={click} class={`${onPoint ? 'editing' : ''} ${image ? 'over' : ''}`}>
          <title>Plan of {floor.label}</title>
          {image && (
            <image
              href={`/api/plan/image?${new URLSearchParams({ floor: floor.name, v: image.digest })}`}
              x={(image.x - left) * pxPerM}
              y={(top - image.y - image.height) * pxPerM}
              width={image.width * pxPerM}
              height={image.height * pxPerM}
              preserveAspectRatio="none"
            />
          )}
          {floor.outlined.map(({ name, outline }) => (
            <polygon key={name} class="place" points={path(outline)} />
          ))}
          {floor.outlined.map(({ name, label, outline }) => {
            const box = boxAround(outline)
            const [x, y] = px([box.left, box.top])
            return (
              <text key={name} class="place-name" x={x + 11} y={y + 22}>
                {name === floor.name ? '' : label}
              </text>
            )
          })}
          {floor.radios.map((radio) => {
            const point = pointOf(radio)
            return (
              point && (
                <g key={radio.name} class="radio" transform={`translate(${px(point).join()})`}>
                  <path d="M0-7 7 0 0 7-7 0z" class={radio.isGateway ? 'gateway' : ''} />
                  {pxPerM >= RADIO_NAMES_PX_PER_M && <text y={20}>{radio.name}</text>}
                  <title>{radio.name}</title>
                </g>
              )
            )
          })}
          {[...listed, ...measured].map((marker) => (
            <Marker key={`${width} ${marker.object.object}`} {...marker} />
          ))}
          {corners.length > 0 && <polygon class="draft" points={path(corners)} />}
          {corners.map(px).map(([x, y]) => (
            <circle key={`${x} ${y}`} class="draft" cx={x} cy={y} r={4} />
          ))}
          <g class="scale" transform={`translate(12, ${height - 8})`}>
            <path d={`M0-5v5h${barM * pxPerM}v-5`} />
            <text x={barM * pxPerM + 6}>{barM} m</text>
          </g>
        </svg>
      )}
    </div>
  )
}
