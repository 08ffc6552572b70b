import type { Entry } from '../log/entry.ts'
import type { Journal } from '../log/journal.ts'
import type { Log } from '../log/log.ts'
import type { Delivery } from '../sessions/delivery.ts'
import { versionOf } from '../sessions/handover.ts'
import type { Session } from '../sessions/session.ts'
import type { Offer } from './claim.ts'

/** A retired session with the entries that it has in flight. It stands still, so reading them may take its time. */
export function prepareOffer(
  session: Session,
  { log, journal }: { log: Log; journal: Journal },
  done: (offer: Offer) => void,
): void {
  const needed = session.outbox.unfinished().filter(({ inline, state }) => !inline && state !== 'released')
  const entries = new Map<string, Entry>()
  const keep = (entry: Entry): unknown => entries.set(`${entry.seq} ${entry.origin}`, entry)
  const gather = (rest: readonly Delivery[]): void => {
    const onDisk = rest.filter(({ origin, seq }) => {
      const entry = log.recent(origin, seq)
      if (entry) keep(entry)
      return !entry
    })
    const origin = onDisk[0]?.origin
    if (origin === undefined) {
      done({ version: versionOf(session, log.origin), entries: [...entries.values()] })
      return
    }
    const seqs = new Set(onDisk.filter((delivery) => delivery.origin === origin).map(({ seq }) => seq))
    log.pick(
      origin,
      [...seqs].sort((a, b) => a - b),
      (page) => {
        for (const entry of page.entries) keep(entry)
        gather(onDisk.filter((delivery) => delivery.origin !== origin || delivery.seq > page.through))
      },
    )
  }
  // The new owner will acknowledge these packet ids as known, so their messages must be on disk first.
  if (session.inbound.size > 0) journal.whenDurable(() => gather(needed))
  else gather(needed)
}
