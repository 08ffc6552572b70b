import { createRequire } from 'node:module'
import { performance } from 'node:perf_hooks'
import { Worker } from 'node:worker_threads'
import type { Logger } from '../base/logger.ts'
import { Queue } from '../base/queue.ts'
import type { Batch, Page, Store, Stored } from '../log/store.ts'
import { decodeRecords, encodeBatch } from './batch-codec.ts'
import type { Contents } from './data-folder.ts'
import { decodeRun } from './entry-codec.ts'
import { OriginFile, RESERVED_BLOCK } from './origin-file.ts'
import type { RunPage } from './run-table.ts'
import { FolderInUseError, StoreError } from './store-error.ts'
import type { HoldStep, Reply, Request } from './worker-protocol.ts'

const READ_RETRY_MS = 1000
const EXIT_WAIT_MS = 10_000

/** The store on SQLite. The database runs in a worker thread, so that no sync or read stalls a client. */
export class SqliteStore implements Store {
  private static readonly inUse = new Set<SqliteStore>()

  static {
    process.on('exit', () => {
      for (const store of SqliteStore.inUse) store.closeAtExit()
    })
  }

  /** The latest damage that was found, for the gateway's health. */
  damage: string | undefined
  /** Resolves if the worker thread dies. From then on every commit fails. */
  readonly died: Promise<StoreError>
  private death: StoreError | undefined
  private readonly worker: Worker
  private readonly awaiting = new Queue<(reply: Reply) => void>()
  /** Reserved, but not yet on disk. Nothing is committed until it is. */
  private unsavedReserved: number | undefined
  private readProblem: string | undefined
  private origin = ''
  private clockOffsetMs = 0
  private closed = false
  private readonly closedSignal = new Int32Array(new SharedArrayBuffer(4))

  private constructor(
    private readonly logger: Logger,
    private readonly originFile: OriginFile,
  ) {
    // The worker keeps almost nothing, so a small nursery saves memory and costs no time.
    const resourceLimits = { maxYoungGenerationSizeMb: 2 }
    this.worker = new Worker(createRequire(import.meta.url).resolve('#store-worker'), { resourceLimits, execArgv: [] })
    this.worker.on('message', (reply: Reply) => {
      for (const what of reply.damage) this.noteDamage(what)
      this.awaiting.shift()?.(reply)
    })
    this.died = new Promise((resolve) => {
      let cause = 'it exited'
      this.worker.on('error', (error) => {
        cause = error.message
      })
      this.worker.on('exit', () => {
        SqliteStore.inUse.delete(this)
        if (this.closed && this.awaiting.length === 0) return
        this.death = new StoreError(`the store's thread has died: ${cause}`)
        for (const onReply of this.awaiting.takeAll()) onReply({ error: this.death.message, damage: [] })
        resolve(this.death)
      })
    })
  }

  /** Throws a `StoreError` if the folder cannot be used. */
  static async open(
    folder: string,
    logger: Logger,
    gateway = 'gateway',
  ): Promise<{ store: SqliteStore; stored: Stored }> {
    const store = new SqliteStore(logger, new OriginFile(folder))
    const { value, error, folderInUse } = await new Promise<Reply>((resolve) =>
      store.ask({ type: 'open', folder, gateway }, resolve),
    )
    if (error !== undefined) {
      await store.worker.terminate()
      throw folderInUse ? new FolderInUseError(error) : new StoreError(error)
    }
    const { origin, heads, records, runningMs, mayHaveLost } = value as Contents
    SqliteStore.inUse.add(store)
    store.origin = origin
    store.unsavedReserved = heads[origin]
    store.saveReservation()
    store.clockOffsetMs = runningMs - performance.now()
    return { store, stored: { origin, heads, records: decodeRecords(records), mayHaveLost } }
  }

  /** Monotonic time that goes on across restarts. It stands still while the gateway is off. */
  runningMs(): number {
    return performance.now() + this.clockOffsetMs
  }

  reserve(after: number): number {
    const reserved = after + RESERVED_BLOCK
    this.unsavedReserved = reserved
    this.saveReservation()
    return reserved
  }

  commit(batch: Batch, done: (error?: Error) => void): void {
    const cause = this.saveReservation()
    if (cause !== undefined) {
      this.ask({ type: 'fail', cause }, () => done(new Error(cause)))
      return
    }
    const encoded = encodeBatch(batch, this.runningMs())
    this.ask(
      { type: 'commit', batch: encoded },
      ({ error }) => done(error === undefined ? undefined : new Error(error)),
      encoded.runs.map(({ run }) => run.buffer as ArrayBuffer),
    )
  }

  read(origin: string, after: number, through: number, done: (page: Page) => void): void {
    this.fetch({ type: 'read', origin, after, through }, done)
  }

  pick(origin: string, seqs: readonly number[], done: (page: Page) => void): void {
    this.fetch({ type: 'pick', origin, seqs }, done)
  }

  /** See `CopyHold`. */
  async hold(id: string, step: HoldStep): Promise<void> {
    const { error } = await new Promise<Reply>((resolve) => this.ask({ type: 'hold', id, step }, resolve))
    if (error !== undefined) throw new StoreError(error)
  }

  async close(): Promise<void> {
    if (this.closed) return
    const closing = new Promise<Reply>((resolve) => this.beginClosing(resolve))
    await closing
    await this.worker.terminate()
  }

  /** After `process.exit` or an uncaught error SQLite would remove the WAL unasked, which looks like damage. */
  private closeAtExit(): void {
    this.beginClosing(() => {})
    Atomics.wait(this.closedSignal, 0, 0, EXIT_WAIT_MS)
  }

  private beginClosing(onReply: (reply: Reply) => void): void {
    this.ask({ type: 'close', runningMs: this.runningMs(), signal: this.closedSignal }, onReply)
    this.closed = true
  }

  /** Returns why it failed, if it did. */
  private saveReservation(): string | undefined {
    if (this.unsavedReserved === undefined || this.closed) return undefined
    try {
      this.originFile.write({ origin: this.origin, reserved: this.unsavedReserved })
      this.unsavedReserved = undefined
      return undefined
    } catch (error) {
      return (error as Error).message
    }
  }

  /** A read that fails is tried again: answering "nothing" would lose messages that may still be there. */
  private fetch(request: Request & { origin: string }, done: (page: Page) => void): void {
    this.ask(request, ({ value, error }) => {
      if (error === undefined) {
        const { run, through } = value as RunPage
        done({ entries: decodeRun(request.origin, run), through })
        return
      }
      if (error !== this.readProblem) this.logger.error(`Cannot read from disk: ${error}. Trying again each second.`)
      this.readProblem = error
      this.damage ??= `a read failed: ${error}`
      setTimeout(() => this.fetch(request, done), READ_RETRY_MS).unref()
    })
  }

  private ask(request: Request, onReply: (reply: Reply) => void, transfer: ArrayBuffer[] = []): void {
    if (this.closed) return
    if (this.death) {
      setImmediate(onReply, { error: this.death.message, damage: [] })
      return
    }
    this.awaiting.push(onReply)
    this.worker.postMessage(request, transfer)
  }

  private noteDamage(what: string): void {
    if (what !== this.damage) this.logger.error(`The store is damaged: ${what}.`)
    this.damage = what
  }
}
