import type { Clock } from '../../base/clock.ts'
import type { Journal } from '../../log/journal.ts'
import type { StoredRecords } from '../../log/stored-records.ts'
import type { Location } from '../../places/location.ts'
import { TRACKS } from '../checkpoints/saved-checkpoints.ts'
import { type Alert, type AlertTable, GIVE_UP_MS } from './alert.ts'

interface FormerAlert {
  event: Omit<Alert['event'], 'events'> & { rule: string; events?: unknown[] }
  location?: Location | undefined
}

/**
 * Version 0.1.0 saved every rule's open alerts under the empty key, so its data folder has those of the rule that wrote
 * last. They move to the table, and take their steps again, since it did not save the users of those whom it told.
 */
export function migrateAlerts(
  { journal, clock }: { journal: Journal; clock: Clock },
  table: AlertTable,
  records: StoredRecords,
): void {
  const [, track] = records.get(TRACKS, '') ?? []
  if (!track) return
  journal.remove(TRACKS, '')
  for (const { event, location } of (track.state as { alerts?: FormerAlert[] } | undefined)?.alerts ?? []) {
    const { id, rule, key, time, events = [] } = event
    const ageMs = Math.max(0, clock.wallMs() - Date.parse(time))
    // An older one is from a gateway that stood in long ago, and never heard of the answer.
    if (ageMs < GIVE_UP_MS)
      table.put(id, { rule, event: { id, key, time, events }, location, steps: 0, told: [] }, 'afterCommit', ageMs)
  }
}
