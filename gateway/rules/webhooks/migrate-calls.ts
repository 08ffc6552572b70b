import { ownField, payloadFields } from '../../filters/conditions/payload-fields.ts'
import { seqAt } from '../../log/frontier.ts'
import type { Log } from '../../log/log.ts'
import { gatewayOf } from '../../log/origin.ts'
import { OWN_SESSION_PREFIX } from '../../sessions/own-sessions.ts'
import type { Session } from '../../sessions/session.ts'
import type { Sessions } from '../../sessions/sessions.ts'
import type { Webhooks } from './webhooks.ts'

/** A session's id is this, then `<gateway>/<hook>`. */
const SESSION_PREFIX = `${OWN_SESSION_PREFIX}webhook/`
const utf8 = new TextDecoder()

/** A data folder of version 0.1.0 has its waiting calls in the log, for a session of each URL. They move to the table. */
export function migrateCalls({ sessions, log }: { sessions: Sessions; log: Log }, webhooks: Webhooks): void {
  for (const session of [...sessions.values()]) {
    if (!session.id.startsWith(SESSION_PREFIX)) continue
    const origins = [...log.origins()].filter((each) => session.id.startsWith(`${SESSION_PREFIX}${gatewayOf(each)}/`))
    const next = (): void => {
      const origin = origins.shift()
      if (origin === undefined) sessions.end(session)
      else moveCalls(session, origin, log, webhooks, next)
    }
    next()
  }
}

function moveCalls(session: Session, origin: string, log: Log, webhooks: Webhooks, done: () => void): void {
  const hook = session.id.slice(session.id.lastIndexOf('/') + 1)
  const [span] = session.feed.spans
  const inFlight = session.inFlight(origin)
  const finished = seqAt(session.feed.finished(), origin)
  const end = log.head(origin)
  const readFrom = (after: number): void =>
    log.read(origin, after, ({ entries, through }) => {
      for (const { topic, seq, payload } of entries) {
        if (topic !== span?.filter.topic || (seq <= finished && !inFlight.includes(seq))) continue
        const field = (name: string): string => String(ownField(payloadFields(payload), name))
        webhooks.add({ rule: field('rule'), hook, key: field('id'), body: utf8.decode(payload) })
      }
      if (through < end) readFrom(through)
      else done()
    })
  readFrom(Math.min(finished, ...inFlight.map((seq) => seq - 1)))
}
