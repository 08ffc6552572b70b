import { Queue } from '../base/queue.ts'

/** Runs a few jobs at a time, taking their owners in rotation, so that one with many jobs starves no other. */
export class FairTurns {
  /** The next owner first. Whoever calls `run` bounds it. */
  private readonly waiting = new Map<string, Queue<() => void>>()

  constructor(private free: number) {}

  async run<Result>(owner: string, job: () => Promise<Result>): Promise<Result> {
    if (this.free > 0) this.free--
    else await new Promise<void>((resolve) => this.enqueue(owner, resolve))
    try {
      return await job()
    } finally {
      this.passOn()
    }
  }

  private enqueue(owner: string, start: () => void): void {
    const queue = this.waiting.get(owner) ?? new Queue()
    queue.push(start)
    this.waiting.set(owner, queue)
  }

  private passOn(): void {
    const [next] = this.waiting
    if (!next) {
      this.free++
      return
    }
    const [owner, queue] = next
    queue.shift()?.()
    this.waiting.delete(owner)
    if (queue.length > 0) this.waiting.set(owner, queue)
  }
}
