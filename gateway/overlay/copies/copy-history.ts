import { History } from '../../log/history.ts'
import type { Log } from '../../log/log.ts'
import type { OverlayPorts } from '../ports.ts'
import type { KeptCopies } from './kept-copies.ts'

type Ports = Pick<OverlayPorts, 'log' | 'retention' | 'trueTimes' | 'clock'>

/** Searches the second copies that are here as their origins would search their logs. */
export function copyHistory({ log, retention, trueTimes, clock }: Ports, kept: KeptCopies): History {
  const head = (origin: string): number => kept.of(origin)?.through ?? 0
  const read: Log['read'] = (origin, after, done) => log.readStored(origin, after, head(origin), done)
  const limits = {
    get expired(): Record<string, number> {
      return Object.fromEntries(kept.origins().map((origin) => [origin, kept.pruningOf(origin).through]))
    },
    get expiredAgeMs(): number {
      return retention.expiredAgeMs
    },
  }
  return new History({ head, read, inMemoryAfter: head }, limits, trueTimes, clock)
}
