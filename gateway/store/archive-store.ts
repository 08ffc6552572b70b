import { createRequire } from 'node:module'
import { Worker } from 'node:worker_threads'
import { Queue } from '../log/queue.ts'
import type { ArchiveFile } from './archive-file.ts'

export const ARCHIVE_FILE = 'archive.db'

interface Reply {
  value?: unknown
  error?: string
  setAsideAs?: string
}

/** The archive on a thread of its own, so that a search delays no commit of the log. */
export class ArchiveStore {
  private readonly worker: Worker
  private readonly awaiting = new Queue<(reply: Reply) => void>()
  private death: string | undefined

  constructor(file: string, onSetAside: (as: string) => void) {
    const options = { workerData: file, resourceLimits: { maxYoungGenerationSizeMb: 4 }, execArgv: [] }
    this.worker = new Worker(createRequire(import.meta.url).resolve('#archive-worker'), options)
    this.worker.on('message', (reply: Reply) => {
      if (reply.setAsideAs) onSetAside(reply.setAsideAs)
      this.awaiting.shift()?.(reply)
    })
    this.worker.on('error', (error) => {
      this.death = error.message
    })
    this.worker.on('exit', () => {
      this.death ??= 'it is closed'
      for (const answer of this.awaiting.takeAll()) answer({ error: this.death })
    })
  }

  ask<Method extends keyof ArchiveFile>(
    method: Method,
    ...args: Parameters<ArchiveFile[Method]>
  ): Promise<ReturnType<ArchiveFile[Method]>> {
    return new Promise((resolve, reject) => {
      const answer = ({ value, error }: Reply): void =>
        error === undefined ? resolve(value as ReturnType<ArchiveFile[Method]>) : reject(new Error(error))
      if (this.death !== undefined) return answer({ error: this.death })
      this.awaiting.push(answer)
      this.worker.postMessage({ method, args })
    })
  }

  async close(): Promise<void> {
    await this.ask('close').catch(() => {})
    await this.worker.terminate()
  }
}
