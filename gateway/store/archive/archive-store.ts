import { existsSync } from 'node:fs'
import { createRequire } from 'node:module'
import { Worker } from 'node:worker_threads'
import { Queue } from '../../base/queue.ts'
import type { HoldStep } from '../worker-protocol.ts'
import type { ArchiveFile } from './archive-file.ts'

export const ARCHIVE_FILE = 'archive.db'

/** The file's own methods, and a `CopyHold` on it. */
export type ArchiveCalls = Pick<ArchiveFile, keyof ArchiveFile> & { hold(id: string, step: HoldStep): void }

interface Reply {
  value?: unknown
  error?: string
  setAsideAs?: string
}

/** The archive on a thread of its own, so that a search delays no commit of the log. A thread that dies is replaced. */
export class ArchiveStore {
  private worker: Worker | undefined
  private readonly awaiting = new Queue<(reply: Reply) => void>()
  private startedMs = Number.NEGATIVE_INFINITY
  private death = ''
  private closed = false

  /** Threads start `restartMs` apart at least, so one that dies at once costs little. */
  constructor(
    private readonly file: string,
    private readonly onSetAside: (as: string) => void,
    private readonly restartMs = 10_000,
  ) {}

  get exists(): boolean {
    return existsSync(this.file)
  }

  ask<Method extends keyof ArchiveCalls>(
    method: Method,
    ...args: Parameters<ArchiveCalls[Method]>
  ): Promise<ReturnType<ArchiveCalls[Method]>> {
    return new Promise((resolve, reject) => {
      if (this.closed) throw new Error('it is closed')
      this.worker ??= this.start()
      this.worker.postMessage({ method, args })
      this.awaiting.push(({ value, error }) =>
        error === undefined ? resolve(value as ReturnType<ArchiveCalls[Method]>) : reject(new Error(error)),
      )
    })
  }

  async close(): Promise<void> {
    const closing = this.worker && this.ask('close')
    this.closed = true
    await closing?.catch(() => {})
    await this.worker?.terminate()
  }

  private start(): Worker {
    if (performance.now() - this.startedMs < this.restartMs) throw new Error(this.death)
    this.startedMs = performance.now()
    this.death = 'its thread has died'
    const options = { workerData: this.file, resourceLimits: { maxYoungGenerationSizeMb: 4 }, execArgv: [] }
    return new Worker(createRequire(import.meta.url).resolve('#archive-worker'), options)
      .on('message', (reply: Reply) => {
        if (reply.setAsideAs) this.onSetAside(reply.setAsideAs)
        this.awaiting.shift()?.(reply)
      })
      .on('error', (error) => {
        this.death = `its thread has died: ${error.message}`
      })
      .on('exit', () => {
        this.worker = undefined
        for (const answer of this.awaiting.takeAll()) answer({ error: this.death })
      })
  }
}
