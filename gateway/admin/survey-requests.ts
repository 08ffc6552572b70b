import { z } from 'zod'
import type { Core } from '../broker/core.ts'
import { lineageOf } from '../places/place-name.ts'
import type { PlaceDefinition } from '../places/place-tree.ts'
import type { Registry } from '../site/registry/registry.ts'
import { didYouMean } from '../site/setting-schemas.ts'
import { MAX_RECEIVERS_A_POINT, MAX_SURVEY_POINTS, type SurveyPoint, surveyPointName } from '../site/survey-point.ts'
import type { Control } from './control/control.ts'

export interface SurveyState {
  places: [name: string, definition: PlaceDefinition][]
  receivers: string[]
  points: SurveyPoint[]
}

const point = z.object({
  place: z.string(),
  x: z.number().exactOptional(),
  y: z.number().exactOptional(),
  wallMs: z.number(),
  levels: z.array(z.tuple([z.string(), z.number()])).max(MAX_RECEIVERS_A_POINT),
})

export function handleSurveyRequests(control: Control, { registry, surveyListener }: Core): void {
  control.handle(
    'survey state',
    z.object({}),
    (): SurveyState => ({
      places: registry.places.names().map((name) => [name, registry.places.definition(name)]),
      receivers: [...registry.all('receivers').keys()],
      points: [...registry.all('survey')].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, value]) => value),
    }),
  )

  control.handle('survey collect', z.object({ device: z.string() }), ({ device }) => {
    if (!registry.get('devices', device)) {
      throw new Error(`no device "${device}" is paired.${didYouMean(device, [...registry.all('devices').keys()])}`)
    }
    return surveyListener.collect(device).filter(([receiver]) => registry.get('receivers', receiver))
  })

  control.handle('survey save', z.object({ points: z.array(point) }), ({ points }) => save(registry, points))

  control.handle('survey clear', z.object({ place: z.string().optional() }), ({ place }): number => {
    const doomed = [...registry.all('survey')].filter(
      ([, surveyed]) => place === undefined || lineageOf(surveyed.place).includes(place),
    )
    registry.changeTogether(doomed.map(([name]) => ({ kind: 'survey', name, value: undefined })))
    return doomed.length
  })
}

function save(registry: Registry, points: SurveyPoint[]): void {
  const stray = points.find(({ place }) => !registry.places.has(place))
  if (stray) throw new Error(`the site has no place "${stray.place}".`)
  const changes = points.map((value) => ({ kind: 'survey' as const, name: surveyPointName(value), value }))
  const added = changes.filter(({ name }) => !registry.get('survey', name)).length
  if (added > 0 && registry.count('survey') + added > MAX_SURVEY_POINTS) {
    throw new Error(`a survey has at most ${MAX_SURVEY_POINTS} points. Remove some with --clear --place.`)
  }
  registry.changeTogether(changes)
}
