import type { JSX } from 'preact'
import type { SiteSessions } from '../api/gateways.ts'
import type { ReportedSession } from '../member-reports.ts'
import { usePoll } from './api.ts'
import { Problem, Table, Tag } from './controls.tsx'

const columns = {
  Client: ({ client, user }: ReportedSession) => (
    <>
      <strong>{client}</strong>
      <small>{user ?? 'anonymous'}</small>
    </>
  ),
  State: ({ connected, persistent }: ReportedSession) => (
    <>
      <Tag tone={connected ? 'good' : 'plain'}>{connected ? 'connected' : 'away'}</Tag>{' '}
      {!persistent && <Tag tone="warn">clean session</Tag>}
    </>
  ),
  Gateway: ({ gateway }: ReportedSession) => gateway,
  Backlog: ({ backlog }: ReportedSession) => backlog,
  Place: ({ place }: ReportedSession) => place,
  Subscriptions: ({ subscriptions }: ReportedSession) =>
    subscriptions.length === 0
      ? undefined
      : subscriptions.map((filter) => (
          <code key={filter} class="line">
            {filter}
          </code>
        )),
}

export function SessionsPage(): JSX.Element {
  const { data, error } = usePoll<SiteSessions>('GET /api/sessions', 2000)
  const { sessions, total = 0, unanswered = [] } = data ?? {}
  const rows = sessions && [...sessions].sort((a, b) => a.client.localeCompare(b.client))
  return (
    <>
      <h1>Sessions</h1>
      <p class="quiet">
        A client with a clean session misses whatever is published while it is away.
        {rows && rows.length < total && ` Of ${total} sessions, these have the longest backlogs.`}
      </p>
      <Problem text={error} />
      <Problem text={unanswered.length > 0 ? `The sessions of ${unanswered.join(', ')} are missing: no answer.` : ''} />
      <Table rows={rows} keyOf={(row) => `${row.gateway}/${row.client}`} columns={columns} empty="There are none." />
    </>
  )
}
