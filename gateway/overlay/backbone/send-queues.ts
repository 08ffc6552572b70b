/** For one client and one other gateway. Whatever is dropped is sent again by its sender. */
const MAX_QUEUED = 32
const MAX_QUEUES = 50_000

export type Step = (done: () => void) => void

/**
 * Each message waits until the one before it has been handed on, as on a link. A client that moves quickly makes many
 * that say the same, and each takes round trips, so only one of a name waits.
 */
export class SendQueues {
  /** The first of each is under way. */
  private readonly queues = new Map<string, { name: string; step: Step }[]>()

  /** Goes last, in place of any that waits under its name. Returns false if there is no room. */
  replace(key: string, name: string, step: Step): boolean {
    const waiting = this.indexOf(key, name)
    if (waiting > 0) this.queues.get(key)?.splice(waiting, 1)
    return this.add(key, name, step)
  }

  addOnce(key: string, name: string, step: Step): void {
    if (this.indexOf(key, name) <= 0) this.add(key, name, step)
  }

  private indexOf(key: string, name: string): number {
    return this.queues.get(key)?.findLastIndex((each) => each.name === name) ?? -1
  }

  private add(key: string, name: string, step: Step): boolean {
    const queue = this.queues.get(key) ?? []
    if (queue.length >= MAX_QUEUED || this.queues.size >= MAX_QUEUES) return false
    const run = (): void => {
      const [first] = queue
      if (first) first.step(() => queue.shift() && run())
      else this.queues.delete(key)
    }
    this.queues.set(key, queue)
    if (queue.push({ name, step }) === 1) run()
    return true
  }
}
