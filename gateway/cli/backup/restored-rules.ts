import { type Frontier, joined } from '../../log/frontier.ts'
import { type RecordKind, StoredRecords } from '../../log/stored-records.ts'
import { ALERTS } from '../../rules/alerts/alerts.ts'
import { AT_FIRST_RUN } from '../../rules/checkpoints/checkpoint.ts'
import { EVENTS, HEADS, TRACKS } from '../../rules/checkpoints/saved-checkpoints.ts'
import { decodeRecords } from '../../store/batch-codec.ts'
import type { EncodedRecord } from '../../store/database.ts'
import { encodeExactValue } from '../../store/value-codec.ts'

/**
 * The rules' states and the alerts, for a gateway that has no other member to take them from. `heads` are the ends of
 * its former origins, whose entries it has acted on, and `ageMs` is the backup's age.
 */
export function rulesOfLoneGateway(stored: readonly EncodedRecord[], heads: Frontier, ageMs: number): EncodedRecord[] {
  return [
    ...stored.filter(({ kind }) => kind === TRACKS.name || kind === EVENTS.name),
    ...changed(stored, HEADS, (head) => ({ ...head, taken: joined(head.taken, heads), restoredMs: AT_FIRST_RUN })),
    // A start counts an hour of the time off at most, and an old backup's alerts must not ring for another day.
    ...changed(stored, ALERTS, (alert) => ({
      ...alert,
      ageMs: alert.ageMs + ageMs,
      savedWallMs: alert.savedWallMs + ageMs,
    })),
  ]
}

/** Empty checkpoints, in case no other member answers. Their generation loses to any that the site has. */
export function rulesOfMember(stored: readonly EncodedRecord[], heads: Frontier): EncodedRecord[] {
  return changed(stored, HEADS, (head) => ({
    ...head,
    generation: -1,
    version: 0,
    taken: joined(head.taken, heads),
    beganMs: AT_FIRST_RUN,
    restoredMs: AT_FIRST_RUN,
  }))
}

function changed<Value>(
  stored: readonly EncodedRecord[],
  kind: RecordKind<Value>,
  change: (value: Value) => Value,
): EncodedRecord[] {
  return new StoredRecords(decodeRecords(stored.filter((each) => each.kind === kind.name)))
    .all(kind)
    .map(([key, value]) => ({ kind: kind.name, key, value: encodeExactValue(change(value)) }))
}
