import './plan.css'
import type { JSX } from 'preact'
import { useMemo, useState } from 'preact/hooks'
import type { Point } from '../../../places/plane.ts'
import type { Located, Plan } from '../../api/plan.ts'
import { usePoll } from '../api.ts'
import { Problem, Tag } from '../controls.tsx'
import { deviceLink } from '../devices-page.tsx'
import type { PageProps } from '../page-props.ts'
import { Drawing } from './drawing.tsx'
import { Editor, type ToolName } from './editor.tsx'
import { type Floor, floorsOf } from './floors.ts'

const MAX_ZOOM = 4

function whereabouts(object: Located, labelOf: (place: string) => string): string {
  const { place, lat, lon, x, accuracy, lastPlace } = object
  const within = accuracy === undefined ? '' : ` ± ${accuracy.toFixed(1)} m`
  if (place !== undefined) return labelOf(place) + (x === undefined ? '' : within)
  if (lat !== undefined) return `${lat.toFixed(5)}, ${lon?.toFixed(5)}${within}`
  return lastPlace === undefined ? 'not heard' : `lost, last in ${labelOf(lastPlace)}`
}

function Roster({ plan, objects }: { plan: Plan; objects: readonly Located[] }): JSX.Element {
  const labels = useMemo(() => new Map(plan.places.map(({ name, label }) => [name, label])), [plan])
  return (
    <aside class="card">
      <h2>Who and what is where</h2>
      {objects.length === 0 && <p class="quiet">Nothing is located yet. Pair a badge to see it here.</p>}
      <ul class="list roster">
        {objects.map((each) => {
          const { object, label = object, kind } = each
          return (
            <li key={object} class={each.place === undefined && each.lat === undefined ? 'lost' : kind}>
              {kind === 'badge' || kind === 'fixed' ? <a href={deviceLink(object)}>{label}</a> : label}
              <small>{whereabouts(each, (place) => labels.get(place) ?? place)}</small>
            </li>
          )
        })}
      </ul>
    </aside>
  )
}

/** Places that have no outline, each with what is in it. */
function Tiles({ floor, objects }: { floor: Floor; objects: readonly Located[] }): JSX.Element {
  return (
    <div class="tiles">
      {floor.undrawn.map(({ name, label }) => (
        <section key={name}>
          <h3>{label}</h3>
          {floor.radios.some(({ place }) => place === name) || <small>no radio</small>}
          <div class="row">
            {objects
              .filter(({ place }) => place === name)
              .map(({ object, label, kind }) => (
                <Tag key={object} tone={kind === 'fixed' ? 'plain' : 'good'}>
                  {label ?? object}
                </Tag>
              ))}
          </div>
        </section>
      ))}
    </div>
  )
}

export function PlanPage({ me }: PageProps): JSX.Element {
  const { data: plan, error, refresh } = usePoll<Plan>('GET /api/plan', 5000)
  const live = usePoll<{ objects: Located[] }>('GET /api/locations', 700)
  const [chosen, setChosen] = useState<string>()
  const [zoom, setZoom] = useState(1)
  const [tool, setTool] = useState<ToolName>()
  const [points, setPoints] = useState<Point[]>([])
  const floors = useMemo(() => (plan ? floorsOf(plan) : []), [plan])
  const floor = floors.find(({ name }) => name === chosen) ?? floors.find((each) => each.outlined[0]) ?? floors[0]
  if (!plan || !floor) return <Problem text={error} />

  const objects = [...(live.data?.objects ?? [])].sort((a, b) =>
    (a.label ?? a.object).localeCompare(b.label ?? b.object),
  )
  const isDrawn = tool !== undefined || floor.outlined.length > 0 || floor.image !== undefined
  const take = (next: ToolName | undefined): void => {
    setTool(next)
    setPoints([])
  }
  const onPoint = (point: Point): void => setPoints((before) => (tool === 'Place' ? [...before, point] : [point]))
  const onSaved = (): void => {
    setPoints([])
    refresh()
  }
  return (
    <>
      <div class="heading">
        <h1>{floor.label}</h1>
        <div class="row">
          {floors.length > 1 && (
            <select aria-label="Floor" value={floor.name} onChange={(event) => setChosen(event.currentTarget.value)}>
              {floors.map(({ name, label }) => (
                <option key={name} value={name}>
                  {label}
                </option>
              ))}
            </select>
          )}
          {isDrawn && (
            <button type="button" onClick={() => setZoom(zoom < MAX_ZOOM ? zoom * 2 : 1)}>
              Zoom {zoom}×
            </button>
          )}
          {me.role === 'admin' && (
            <button type="button" aria-pressed={!!tool} onClick={() => take(tool ? undefined : 'Place')}>
              {tool ? 'Finish editing' : 'Edit plan'}
            </button>
          )}
        </div>
      </div>
      <Problem text={live.error && `These positions are out of date: ${live.error}`} />
      <div class={`plan ${live.error ? 'stale' : ''}`}>
        <div class="card">
          {isDrawn && <Drawing {...{ floor, objects, zoom }} corners={points} onPoint={tool && onPoint} />}
          {floor.undrawn.length > 0 && <Tiles floor={floor} objects={objects} />}
          {!isDrawn && <p class="quiet">This floor has no outlines. An admin can draw them under Edit plan.</p>}
        </div>
        {tool ? (
          <Editor {...{ plan, floor, points, setPoints, onSaved, tool }} setTool={take} />
        ) : (
          <Roster plan={plan} objects={objects} />
        )}
      </div>
    </>
  )
}
