import { ownField, payloadFields } from '../../filters/payload-fields.ts'
import type { Log } from '../../log/log.ts'
import { OWN_SESSION_PREFIX } from '../../sessions/own-sessions.ts'
import type { Session } from '../../sessions/session.ts'
import type { Sessions } from '../../sessions/sessions.ts'
import type { Webhooks } from './webhooks.ts'

const SESSION_PREFIX = `${OWN_SESSION_PREFIX}webhook/`
const utf8 = new TextDecoder()

/** A data folder of version 0.1.0 has its waiting calls in the log, for a session of each URL. They move to the table. */
export function migrateCalls({ sessions, log }: { sessions: Sessions; log: Log }, webhooks: Webhooks): void {
  for (const session of [...sessions.values()]) if (session.id.startsWith(SESSION_PREFIX)) migrate(session)

  function migrate(session: Session): void {
    const { origin } = log
    const [hook = ''] = session.id.split('/').slice(-1)
    const [span] = session.feed.spans
    const inFlight = new Set(session.inFlight(origin))
    const finished = session.feed.finished()[origin] ?? 0
    const end = log.head(origin)
    const readFrom = (after: number): void =>
      log.read(origin, after, ({ entries, through }) => {
        for (const { topic, seq, payload } of entries) {
          if (topic !== span?.filter.topic || (seq <= finished && !inFlight.has(seq))) continue
          const [rule, key] = ['rule', 'id'].map((name) => String(ownField(payloadFields(payload), name)))
          webhooks.add({ rule: rule as string, hook, key: key as string, body: utf8.decode(payload) })
        }
        if (through < end) readFrom(through)
        else sessions.end(session)
      })
    readFrom(Math.min(finished, ...[...inFlight].map((seq) => seq - 1)))
  }
}
