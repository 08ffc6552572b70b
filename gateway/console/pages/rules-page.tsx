import type { JSX } from 'preact'
import type { ShownRule } from '../api/rules.ts'
import { usePoll, useWatch } from './api.ts'
import { Problem, Table, Tag } from './controls.tsx'
import { clockTime, fieldsIn } from './wording.ts'

const MAX_FIRINGS = 200

type Firing = Record<string, unknown> & { at: string; place: string | undefined }

const keyOf = ({ id, state }: Firing): string => `${id} ${state}`

const firingColumns = {
  Time: ({ at }: Firing) => clockTime(at),
  Rule: ({ rule }: Firing) => <strong>{String(rule)}</strong>,
  For: ({ key }: Firing) => (key === null ? undefined : String(key)),
  State: ({ state, uncertain }: Firing) => (
    <>
      <Tag tone={state === 'raised' ? 'bad' : 'plain'}>{String(state ?? 'fired')}</Tag>{' '}
      {uncertain === true && <Tag tone="warn">uncertain</Tag>}
    </>
  ),
  Place: ({ place }: Firing) => place,
}

export function RulesPage(): JSX.Element {
  const { data, error } = usePoll<{ rules: ShownRule[] }>('GET /api/rules', 5000)
  const watched = useWatch(`$past/${MAX_FIRINGS}/waypost/event/#`, MAX_FIRINGS, 'own')
  const events = watched.messages
    .filter(({ topic }) => !topic.startsWith('$me/'))
    .map(({ payload, time, location }): Firing => ({ ...fieldsIn(payload), at: time, place: location?.place }))
  // After a gateway's death, an event may be published again.
  const firings = [...new Map(events.map((event) => [keyOf(event), event])).values()].reverse()
  const ruleColumns = {
    Rule: ({ name }: ShownRule) => <strong>{name}</strong>,
    'Runs at': ({ gateway }: ShownRule) => gateway,
    'Last event': ({ name }: ShownRule) => {
      const last = events.findLast(({ rule }) => rule === name)
      return last && clockTime(last.at)
    },
    Definition: ({ definition }: ShownRule) =>
      definition === undefined ? undefined : <code class="line">{JSON.stringify(definition)}</code>,
  }
  return (
    <>
      <h1>Rules</h1>
      <Problem text={error ?? watched.error} />
      <Table rows={data?.rules} keyOf={({ name }) => name} columns={ruleColumns} empty="Rules go in site.yaml." />
      <h2>Latest events</h2>
      <Table rows={watched.open ? firings : undefined} keyOf={keyOf} columns={firingColumns} empty="None yet." />
    </>
  )
}
