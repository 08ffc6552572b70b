import type { Cancel, Clock } from '../base/clock.ts'
import type { Logger } from '../base/logger.ts'
import type { Entry } from './entry.ts'
import type { Prune, Store, StoredRecord } from './store.ts'
import type { RecordKind } from './stored-records.ts'

const LAZY_FLUSH_MS = 900
const RETRY_MS = 1000
/** A healthy card can take a second over one sync. A commit that takes longer than this counts as hung. */
const HUNG_MS = 2000
const HUNG = `a write has not finished in ${HUNG_MS / 1000} s`
/** After a hang, the disk is tried this often until a commit is prompt. */
const PROBE_MS = 5000

/** The log's side of a commit. */
export interface EntrySource {
  gather(): Entry[]
  settled(durable: boolean, tookMs: number): void
  /** The running commit is overdue. It may still succeed, and `settled` follows if it ever ends. */
  hung(): void
}

/** Gives a record's value, or `undefined` to delete it. */
type Read<Value> = () => NoInfer<Value> | undefined

interface Change {
  kind: string
  key: string
  /** Asked when the commit starts, so that many changes cost one write. */
  read(): unknown
  /** Runs just before `read`, which must change nothing. What it saves goes into the same commit. */
  prepare?: (() => void) | undefined
}

/**
 * Group commit. One commit runs at a time and carries everything waiting, so whatever is changed in one turn reaches
 * the disk together or not at all. A failed commit is tried again until it works.
 */
export class Journal {
  /** Why the last commit failed, or that it hangs or was slow, while that is so. */
  problem: string | undefined
  private source: EntrySource | undefined
  private changes = new Map<string, Change>()
  private readonly drifting = new Map<string, Change>()
  private prunes: Prune[] = []
  private replacements: Entry[] = []
  private durableWaiters: (() => void)[] = []
  private settledWaiters: (() => void)[] = []
  private wanted = false
  /** `running` includes the wait to try again. While `settling`, those who waited for a commit are being told. */
  private phase: 'idle' | 'due' | 'running' | 'settling' = 'idle'
  private cancelLazyFlush: Cancel | undefined
  private cancelDelay: Cancel | undefined

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly logger: Logger,
    private readonly onProblemChange: () => void,
  ) {}

  takeEntriesFrom(source: EntrySource): void {
    this.source = source
  }

  /** Rides along with the next commit, which is at most a second away. */
  save<Value>(kind: RecordKind<Value>, key: string, read: Read<Value>, prepare?: () => void): void {
    this.saveWithNext(kind, key, read, prepare)
    this.flushLater()
  }

  /** For what matters only together with something else: it causes no commit of its own. */
  saveWithNext<Value>(kind: RecordKind<Value>, key: string, read: Read<Value>, prepare?: () => void): void {
    const name = `${kind.name}/${key}`
    this.drifting.delete(name)
    // Put last, so that a commit that is gathering its records reads this one again.
    this.changes.delete(name)
    this.changes.set(name, { kind: kind.name, key, read, prepare })
  }

  remove<Value>(kind: RecordKind<Value>, key: string): void {
    this.save(kind, key, () => undefined)
  }

  /** For state that moves all the time: written once a second, not with every commit. */
  saveEachSecond<Value>(kind: RecordKind<Value>, key: string, read: Read<Value>, prepare?: () => void): void {
    this.saveSometime(kind, key, read, prepare)
    this.flushLater()
  }

  /** As `saveEachSecond`, for state whose loss costs only some work: it causes no commit of its own. */
  saveSometime<Value>(kind: RecordKind<Value>, key: string, read: Read<Value>, prepare?: () => void): void {
    this.drifting.set(`${kind.name}/${key}`, { kind: kind.name, key, read, prepare })
  }

  prune(prune: Prune): void {
    this.prunes.push(prune)
  }

  /** See `Batch`. */
  replace(entries: readonly Entry[]): void {
    this.replacements = this.replacements.concat(entries)
  }

  /** Calls back once everything handed over so far is on disk, however long that takes. */
  whenDurable(action: () => void): void {
    this.durableWaiters.push(action)
    this.flush()
  }

  /** As `whenDurable`, but in no hurry: within a second. */
  whenFlushed(action: () => void): void {
    this.durableWaiters.push(action)
    this.flushLater()
  }

  /** As `whenDurable`, but does not wait for a failing disk. */
  whenSettled(action: () => void): void {
    if (this.problem !== undefined) {
      this.clock.soon(action)
      return
    }
    this.settledWaiters.push(action)
    this.flush()
  }

  /** As `whenSettled`, for those who cannot wait until a hang is known. */
  whenSettledWithin(waitMs: number, action: () => void): void {
    let isDue = true
    const finish = (): void => {
      if (!isDue) return
      isDue = false
      cancel()
      action()
    }
    const cancel = this.clock.after(waitMs, finish)
    this.whenSettled(finish)
  }

  /** As `whenSettledWithin`, but at once if no record is waiting, so that a client with nothing to save costs no write. */
  whenRecordsSettled(waitMs: number, action: () => void): void {
    if (this.changes.size === 0 || (!this.cancelLazyFlush && this.phase === 'idle')) action()
    else this.whenSettledWithin(waitMs, action)
  }

  /** Commits everything, drifting state included. */
  drain(done: () => void): void {
    this.includeDrifting()
    this.whenSettled(done)
  }

  flush(): void {
    this.wanted = true
    if (this.phase !== 'idle' || this.cancelDelay) return
    this.phase = 'due'
    this.clock.soon(() => this.phase === 'due' && this.commit())
  }

  /** Starts a commit at once, if none is running. Nothing may be half changed, and entries must be waiting. */
  flushNow(): void {
    if (this.phase !== 'running') this.commit()
  }

  /** Only `flushNow` starts a commit in that time. */
  delay(ms: number): void {
    this.cancelDelay = this.clock.after(ms, () => {
      this.cancelDelay = undefined
      if (this.wanted) this.flush()
    })
  }

  flushLater(): void {
    this.cancelLazyFlush ??= this.clock.after(LAZY_FLUSH_MS, () => {
      this.cancelLazyFlush = undefined
      this.includeDrifting()
      this.flush()
    })
  }

  private includeDrifting(): void {
    for (const [name, change] of this.drifting) this.changes.set(name, change)
    this.drifting.clear()
  }

  private commit(): void {
    this.phase = 'running'
    this.cancelDelay?.()
    this.cancelDelay = undefined
    const startedMs = this.clock.monotonicMs()
    // A prune relies on the latest acknowledgements, so they must not be left behind.
    if (this.prunes.length > 0) this.includeDrifting()
    const entries = this.source?.gather() ?? []
    const records: StoredRecord[] = []
    // Preparing one record may save others; the iterator reaches those too.
    for (const { kind, key, read, prepare } of this.changes.values()) {
      prepare?.()
      records.push({ kind, key, value: read() })
    }
    const { changes, prunes, replacements, durableWaiters, settledWaiters } = this
    this.changes = new Map()
    this.prunes = []
    this.replacements = []
    this.durableWaiters = []
    this.settledWaiters = []
    this.wanted = false

    // Only a real write shows that the disk is well again.
    if (this.problem === HUNG) records.push({ kind: 'disk-probe', key: '', value: this.clock.monotonicMs() })
    const isEmpty = entries.length + records.length + prunes.length + replacements.length === 0
    const watch = isEmpty ? undefined : this.watchCommit(settledWaiters)
    const settle = (error?: Error): void => {
      const wasHung = watch?.() === true
      this.noteProblem(error?.message ?? (wasHung ? HUNG : undefined))
      if (wasHung) this.clock.after(PROBE_MS, () => this.flush())
      if (!error) this.phase = 'settling'
      this.source?.settled(!error, this.clock.monotonicMs() - startedMs)
      if (error) {
        this.changes = new Map([...changes, ...this.changes])
        this.prunes = prunes.concat(this.prunes)
        this.replace(replacements)
        this.durableWaiters = durableWaiters.concat(this.durableWaiters)
        for (const action of settledWaiters.concat(this.settledWaiters.splice(0))) action()
        this.clock.after(RETRY_MS, () => this.commit())
        return
      }
      for (const action of durableWaiters) action()
      for (const action of settledWaiters) action()
      if (this.phase !== 'settling') return
      this.phase = 'idle'
      if (this.wanted) this.flush()
    }
    if (isEmpty) settle()
    else this.store.commit({ entries, records, prunes, replacements }, settle)
  }

  /** Call the result when the commit ends. It says whether the commit had been taken for hung. */
  private watchCommit(settledWaiters: (() => void)[]): () => boolean {
    let isHung = false
    const giveUp = (): void => {
      isHung = true
      this.noteProblem(HUNG)
      this.source?.hung()
      for (const action of settledWaiters.splice(0).concat(this.settledWaiters.splice(0))) action()
    }
    // In two halves, so that an answer which waits behind a stall of this process is read in between.
    let cancel = this.clock.after(HUNG_MS / 2, () => {
      cancel = this.clock.after(HUNG_MS / 2, giveUp)
    })
    return () => {
      cancel()
      return isHung
    }
  }

  private noteProblem(problem: string | undefined): void {
    const before = this.problem
    if (problem === before) return
    if (before === undefined) {
      this.logger.error(`Cannot write to disk: ${problem}. QoS 1 and 2 messages wait unacknowledged until it works.`)
    }
    if (problem === undefined) this.logger.info('Writing to disk works again.')
    this.problem = problem
    this.onProblemChange()
  }
}
