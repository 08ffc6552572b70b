import type { JSX } from 'preact'
import { useState } from 'preact/hooks'
import type { Point } from '../../../places/plane.ts'
import type { Plan } from '../../api/plan.ts'
import { call } from '../api.ts'
import { Field, Form, Removal } from '../controls.tsx'
import { type Floor, holds } from './floors.ts'
import { shrinkImage } from './shrink-image.ts'

type Fields = Record<string, string | undefined>

interface ToolProps {
  plan: Plan
  floor: Floor
  /** Where the plan has been clicked, in order. */
  points: readonly Point[]
  setPoints(points: Point[]): void
  onSaved(): void
}

function within(floor: Floor, name: string): string {
  return floor.name === '' || name.startsWith(`${floor.name}.`) ? name : `${floor.name}.${name}`
}

function parsePoints(text = ''): number[][] {
  return text
    .trim()
    .split(/\s+/)
    .map((pair) => pair.split(',').map(Number))
}

function PlaceTool({ floor, points, setPoints, onSaved }: ToolProps): JSX.Element {
  const places = [...floor.undrawn, ...floor.outlined]
  const save = async ({ name = '', label, corners }: Fields): Promise<void> => {
    await call('PUT /api/places', { name: within(floor, name), settings: { label, outline: parsePoints(corners) } })
    onSaved()
  }
  // Clicking the first corner again is a common way to close a shape.
  const corners = [...new Set(points.map((point) => point.join()))].join(' ')
  const only = points.length === 1 ? floor.outlined.findLast(({ outline }) => holds(outline, points[0] as Point)) : null
  return (
    <>
      <p class="quiet">Click the corners of a place in turn. The name of an existing place redraws it.</p>
      <Form action="Save place" onSubmit={save} onCancel={points.length > 0 ? () => setPoints([]) : undefined}>
        <Field key={corners} label="Corners" name="corners" initial={corners} hint="x,y x,y … in metres" required />
        <Field label="Name" name="name" suggestions={places.map(({ name }) => name)} required />
        <Field label="Label" name="label" />
      </Form>
      {only && (
        <Removal
          action={`Remove ${only.label}`}
          question={`Remove ${only.name} from the site?`}
          remove={() => call('DELETE /api/places', { name: only.name }).then(onSaved)}
        />
      )}
    </>
  )
}

function RadioTool({ plan, floor, points, onSaved }: ToolProps): JSX.Element {
  const point = points.at(-1)
  const place = point && floor.outlined.findLast(({ outline }) => holds(outline, point))?.name
  const save = async ({ name, place, at }: Fields): Promise<void> => {
    const [x, y] = parsePoints(at)[0] ?? []
    if (!Number.isFinite(x) || !Number.isFinite(y)) throw new Error('give the position as x,y in metres.')
    await call('PUT /api/receivers', { name, settings: { place, x, y } })
    onSaved()
  }
  const placeNames = [...floor.outlined, ...floor.undrawn].map(({ name }) => name)
  return (
    <>
      <p class="quiet">Click where the radio is. A gateway's radio has the gateway's name.</p>
      <Form action="Save radio" onSubmit={save}>
        <Field label="Radio" name="name" suggestions={plan.radios.map(({ name }) => name)} required />
        <Field key={`at ${point}`} label="Position" name="at" initial={point?.join()} hint="x,y in metres" required />
        <Field key={`in ${point}`} label="Place" name="place" initial={place} suggestions={placeNames} required />
      </Form>
    </>
  )
}

function ImageTool({ floor: { name: floor, image }, onSaved }: ToolProps): JSX.Element {
  const save = async (fields: Fields, form: FormData): Promise<void> => {
    const file = form.get('file') as File
    const kept = image && file.name === '' ? { data: undefined, aspect: image.height / image.width } : undefined
    const { data, aspect } = kept ?? (await shrinkImage(file))
    const [width, x, y] = [Number(fields.width), Number(fields.x ?? 0), Number(fields.y ?? 0)]
    await call('PUT /api/plan/image', { floor, data, x, y, width, height: width * aspect })
    onSaved()
  }
  const remove = (): Promise<void> => call('DELETE /api/plan/image', { floor }).then(onSaved)
  return (
    <>
      <Form action="Save image" onSubmit={save}>
        <label class="field">
          A picture of the floor
          <input type="file" name="file" accept="image/png,image/jpeg,image/webp" required={!image} />
        </label>
        <Field label="Its width in metres" name="width" type="number" initial={image?.width} required />
        <Field label="x of its left edge" name="x" type="number" initial={image?.x ?? 0} />
        <Field label="y of its lower edge" name="y" type="number" initial={image?.y ?? 0} />
      </Form>
      {image && <Removal action="Remove image" question="Remove this floor's image?" remove={remove} />}
    </>
  )
}

function FloorTool({ onSaved }: ToolProps): JSX.Element {
  const save = ({ name, label }: Fields): Promise<void> =>
    call('PUT /api/places', { name, settings: { kind: 'floor', label } }).then(onSaved)
  return (
    <Form action="Add floor" onSubmit={save}>
      <Field label="Name" name="name" hint="Such as home.first" required />
      <Field label="Label" name="label" />
    </Form>
  )
}

const tools = { Place: PlaceTool, Radio: RadioTool, Image: ImageTool, Floor: FloorTool }
export type ToolName = keyof typeof tools

export function Editor(props: ToolProps & { tool: ToolName; setTool(tool: ToolName): void }): JSX.Element {
  const [saves, setSaves] = useState(0)
  const Tool = tools[props.tool]
  const onSaved = (): void => {
    setSaves(saves + 1)
    props.onSaved()
  }
  return (
    <aside class="card">
      <div class="row tools">
        {(Object.keys(tools) as ToolName[]).map((name) => (
          <button key={name} type="button" aria-pressed={name === props.tool} onClick={() => props.setTool(name)}>
            {name}
          </button>
        ))}
      </div>
      <Tool key={`${saves} ${props.floor.name} ${JSON.stringify(props.floor.image)}`} {...props} onSaved={onSaved} />
    </aside>
  )
}
