import type { Clock } from '../../base/clock.ts'
import type { Entry } from '../../log/entry.ts'
import type { Log } from '../../log/log.ts'
import type { Delivery } from '../../sessions/delivery/delivery.ts'
import { versionOf } from '../../sessions/handover/handover.ts'
import type { Session } from '../../sessions/session.ts'
import type { Offer } from './claim.ts'

/** A CONNACK waits for the offer, so the offer cannot wait until a disk is known to hang. */
const DISK_WAIT_MS = 200

/** A retired session with the entries that it has in flight. It stands still, so reading them may take its time. */
export function prepareOffer(session: Session, { log }: { log: Log }, done: (offer: Offer) => void): void {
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
  gather(needed)
}

/** The new owner will take a retired session's inbound packet ids for known, so none may stand for a lost message. */
export function settleInbound(session: Session, { log, clock }: { log: Log; clock: Clock }, done: () => void): void {
  const { unsaved } = session
  let isDue = unsaved.isWaiting
  const finish = (): void => {
    if (!isDue) return
    isDue = false
    unsaved.stopWaiting()
    session.checkpoint()
    done()
  }
  if (!isDue) {
    done()
    return
  }
  unsaved.withdrawRefused()
  if (unsaved.isWaiting) {
    log.whenDurable(finish)
    clock.after(DISK_WAIT_MS, finish)
  } else finish()
}
