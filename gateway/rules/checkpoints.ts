import type { Clock } from '../log/clock.ts'
import type { Frontier } from '../log/frontier.ts'
import type { Journal } from '../log/journal.ts'
import type { StoredRecord } from '../log/store.ts'
import type { Channel, Mesh } from '../overlay/mesh.ts'
import { OwnedRecords, ownedKey } from '../sessions/owned-records.ts'
import type { Track } from './evaluator.ts'

const HEAD_KIND = 'rule'
const TRACK_KIND = 'rule-track'
/** After the events that a change stands for have left, so that a death in between repeats them and loses none. */
const SHARE_AFTER_MS = 100
const CLOCK_TOLERANCE_MS = 100

export interface Head {
  /** Of the definition. Another definition starts afresh. */
  fingerprint: string
  /** Counts changes, here and at earlier owners. The highest is gone on from. */
  version: number
  /** The rule's clock is this far ahead of the gateway's monotonic one. On the wire, it is the rule's clock itself. */
  offsetMs: number
  /** When the rule began, on its clock. */
  beganMs: number
  /** Every input up to here has been taken. */
  taken: Frontier
  /** The latest ids of inputs that may come twice. */
  seen: string[]
}

/** All that is needed to go on with a rule. */
interface Checkpoint {
  head: Head
  tracks: Map<string, Track>
}

interface Update {
  name: string
  head: Head
  /** The version that `tracks` are the changes to. Without it, they are all there are. */
  base?: number
  tracks: [string, Track | undefined][]
}

/** Rules' checkpoints: on the disk of the gateway that runs each, and in the memory of the other members. */
export class Checkpoints {
  /** Another member has a later one than this gateway had. */
  onNewer: (name: string) => void = () => {}
  private readonly byName = new Map<string, Checkpoint>()
  /** By rule: the tracks that this gateway's disk has. */
  private readonly onDisk = new Map<string, Set<string>>()
  /** The rules whose checkpoint here came from elsewhere, and differs from the disk's. */
  private readonly foreign = new Set<string>()
  private readonly unshared = new Map<string, { base: number; keys: Set<string> }>()
  private readonly updates: Channel<Update>
  private readonly requests: Channel<string>

  constructor(
    private readonly parts: { mesh: Mesh; journal: Journal; clock: Clock },
    records: readonly StoredRecord[],
  ) {
    const { mesh } = parts
    const owned = new OwnedRecords(records)
    for (const [name, head] of owned.all(HEAD_KIND)) {
      const tracks = new Map(owned.of(TRACK_KIND, name).map(([, value]) => value as [string, Track]))
      this.byName.set(name, { head: head as Head, tracks })
      this.onDisk.set(name, new Set(tracks.keys()))
    }
    this.updates = mesh.channel('rule-checkpoints', (update, from) => this.receive(update, from))
    this.requests = mesh.channel('rule-requests', (name, from) => this.sendWhole(name, from))
    mesh.onLink((member) => {
      for (const name of this.byName.keys()) this.sendWhole(name, member)
    })
  }

  names(): string[] {
    return [...this.byName.keys()]
  }

  get(name: string): Checkpoint | undefined {
    return this.byName.get(name)
  }

  /** The change commits with whatever has been published in this turn. `tracks` is the runner's own, and is not copied. */
  write(name: string, checkpoint: Checkpoint, changed: Iterable<string>, urgency: 'save' | 'saveWithNext'): void {
    const { journal, clock } = this.parts
    const before = this.byName.get(name)
    const isFresh = this.foreign.delete(name) || before?.head.fingerprint !== checkpoint.head.fingerprint
    const onDisk = this.onDisk.get(name) ?? new Set()
    const keys = isFresh ? [...new Set([...onDisk, ...checkpoint.tracks.keys()])] : [...changed]
    this.byName.set(name, checkpoint)
    this.onDisk.set(name, onDisk)
    for (const key of keys) {
      const track = checkpoint.tracks.get(key)
      if (track) onDisk.add(key)
      else onDisk.delete(key)
      journal.saveWithNext(TRACK_KIND, ownedKey(name, key), () => track && [key, track])
    }
    journal[urgency](HEAD_KIND, name, () => checkpoint.head)

    const pending = this.unshared.get(name)
    const unshared = pending ?? { base: before?.head.version ?? 0, keys: new Set<string>() }
    this.unshared.set(name, unshared)
    if (isFresh) unshared.base = -1
    for (const key of keys) unshared.keys.add(key)
    if (!pending) clock.after(SHARE_AFTER_MS, () => this.share(name))
  }

  remove(name: string): void {
    const { journal } = this.parts
    this.byName.delete(name)
    this.foreign.delete(name)
    for (const key of this.onDisk.get(name) ?? []) journal.remove(TRACK_KIND, ownedKey(name, key))
    if (this.onDisk.delete(name)) journal.remove(HEAD_KIND, name)
  }

  private share(name: string): void {
    const { base = -1, keys = [] } = this.unshared.get(name) ?? {}
    const checkpoint = this.byName.get(name)
    this.unshared.delete(name)
    if (!checkpoint) return
    const { mesh } = this.parts
    const tracks = [...keys].map((key): Update['tracks'][number] => [key, checkpoint.tracks.get(key)])
    // One that is skipped sees a gap in the versions, and asks.
    for (const member of mesh.linked().filter((each) => mesh.isWritable(each))) {
      if (base < 0) this.sendWhole(name, member)
      else this.updates.send(member, { name, head: this.onWire(checkpoint.head, 1), base, tracks })
    }
  }

  private sendWhole(name: string, member: string): void {
    const checkpoint = this.byName.get(name)
    if (checkpoint)
      this.updates.send(member, { name, head: this.onWire(checkpoint.head, 1), tracks: [...checkpoint.tracks] })
  }

  private receive({ name, head, base, tracks }: Update, from: string): void {
    const held = this.byName.get(name)
    if (held && head.version <= held.head.version) {
      this.setClockBy(name, held, this.onWire(head, -1))
      return
    }
    const follows = base !== undefined && held?.head.fingerprint === head.fingerprint && held.head.version >= base
    if (base !== undefined && !(follows && this.foreign.has(name))) {
      this.requests.send(from, name)
      return
    }
    const merged = follows ? held.tracks : new Map<string, Track>()
    for (const [key, track] of tracks) {
      merged.delete(key)
      if (track) merged.set(key, track)
    }
    this.byName.set(name, { head: this.onWire(head, -1), tracks: merged })
    this.foreign.add(name)
    this.onNewer(name)
  }

  /** This gateway's monotonic clock stood still while it was off. A member that ran on knows for how long. */
  private setClockBy(name: string, held: Checkpoint, { fingerprint, offsetMs }: Head): void {
    if (fingerprint !== held.head.fingerprint || offsetMs < held.head.offsetMs + CLOCK_TOLERANCE_MS) return
    held.head = { ...held.head, offsetMs }
    this.onNewer(name)
  }

  private onWire(head: Head, direction: 1 | -1): Head {
    return { ...head, offsetMs: head.offsetMs + direction * this.parts.clock.monotonicMs() }
  }
}
