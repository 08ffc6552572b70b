import type { Journal } from '../../log/journal.ts'
import type { StoredRecord } from '../../log/store.ts'
import { ownedKey, StoredRecords } from '../../log/stored-records.ts'
import type { Track } from '../evaluator.ts'
import type { Checkpoint, Done, Head } from './checkpoint.ts'

const HEAD_KIND = 'rule'
const TRACK_KIND = 'rule-track'
const EVENTS_KIND = 'rule-events'

export interface HeldCheckpoint extends Checkpoint {
  /** Names this state of it, at every member that has it. */
  id: string
  done: Done
}

type HeadRecord = Head & { id?: string; doneThrough?: Done['taken'] }

/** Checkpoints on this gateway's disk. Only what has changed is written. */
export class SavedCheckpoints {
  private readonly onDisk = new Map<string, { keys: Set<string>; events: Done['events'] }>()

  constructor(private readonly journal: Journal) {}

  restore(records: readonly StoredRecord[]): Map<string, HeldCheckpoint> {
    const owned = new StoredRecords(records)
    const restored = new Map<string, HeldCheckpoint>()
    for (const [name, value] of owned.all(HEAD_KIND)) {
      const { id = '', doneThrough, ...head } = value as HeadRecord
      const rows = owned.of(TRACK_KIND, name) as [string, [string, Track]][]
      const events = (owned.get(EVENTS_KIND, ownedKey(name, '')) ?? []) as string[]
      const tracks = new Map(rows.map(([, row]) => row))
      restored.set(name, { id, head, tracks, done: { taken: doneThrough ?? head.taken, events } })
      this.onDisk.set(name, { keys: new Set(tracks.keys()), events })
      // Version 0.1.0 cut a record's key at its first NUL.
      for (const [storedKey, row] of rows.filter(([each, [key]]) => each !== ownedKey(name, key))) {
        this.journal.remove(TRACK_KIND, storedKey)
        this.journal.save(TRACK_KIND, ownedKey(name, row[0]), () => row)
      }
    }
    return restored
  }

  /** Without `changed`, any track may have. All of it goes into one commit. */
  write(
    name: string,
    { id, head, tracks, done }: HeldCheckpoint,
    changed: Iterable<string> | undefined,
    urgency: 'save' | 'saveWithNext',
  ): void {
    const { journal } = this
    const { keys = new Set<string>(), events } = this.onDisk.get(name) ?? {}
    for (const key of changed ?? new Set([...keys, ...tracks.keys()])) {
      const track = tracks.get(key)
      if (track) keys.add(key)
      else keys.delete(key)
      journal.saveWithNext(TRACK_KIND, ownedKey(name, key), () => track && [key, track])
    }
    if (events !== done.events) journal.saveWithNext(EVENTS_KIND, ownedKey(name, ''), () => done.events)
    journal[urgency](HEAD_KIND, name, (): HeadRecord => ({ ...head, id, doneThrough: done.taken }))
    this.onDisk.set(name, { keys, events: done.events })
  }

  remove(name: string): void {
    const { journal } = this
    for (const key of this.onDisk.get(name)?.keys ?? []) journal.remove(TRACK_KIND, ownedKey(name, key))
    if (!this.onDisk.delete(name)) return
    journal.remove(HEAD_KIND, name)
    journal.remove(EVENTS_KIND, ownedKey(name, ''))
  }
}
