import type { JSX } from 'preact'
import { useState } from 'preact/hooks'
import { useWatch } from './api.ts'
import { Field, Form, Problem, Tag } from './controls.tsx'
import { clockTime } from './wording.ts'

const MAX_SHOWN = 100
const MAX_SHOWN_LENGTH = 2000
const examples = ['waypost/location/#', '$past/10/alarm/#', '$where/battery < 20/waypost/reading/#', 'waypost/button/#']

function Messages({ filter }: { filter: string }): JSX.Element {
  const { messages, open, error } = useWatch(filter, MAX_SHOWN, 'all')
  const items = messages.map(({ topic, time, publisher, location, retained, payload, encoding }, index) => (
    <li key={index}>
      <strong>{topic}</strong> {retained && <Tag tone="plain">retained</Tag>}{' '}
      {encoding && <Tag tone="plain">{encoding}</Tag>}
      <small>{[clockTime(time), publisher, location?.place].filter(Boolean).join(' · ')}</small>
      <code class="line">{payload.length > MAX_SHOWN_LENGTH ? `${payload.slice(0, MAX_SHOWN_LENGTH)}…` : payload}</code>
    </li>
  ))
  return (
    <>
      <Problem text={error} />
      {open && items.length === 0 && <p class="card quiet">Subscribed. Nothing has come yet.</p>}
      {items.length > 0 && <ul class="card list">{items.reverse()}</ul>}
    </>
  )
}

export function SubscribePage(): JSX.Element {
  const [tried, setTried] = useState<{ filter: string; round: number }>()
  const subscribe = async ({ filter = '' }): Promise<void> => setTried({ filter, round: (tried?.round ?? 0) + 1 })
  const hint = 'Any MQTT filter, after any of $where/…/, $near/…/ and $past/…/. You get what your user may read.'
  return (
    <>
      <h1>Try a subscription</h1>
      <section class="card">
        <Form action="Subscribe" onSubmit={subscribe} onCancel={tried && (() => setTried(undefined))}>
          <Field label="Filter" name="filter" suggestions={examples} hint={hint} required />
        </Form>
      </section>
      {tried && <Messages key={tried.round} filter={tried.filter} />}
    </>
  )
}
