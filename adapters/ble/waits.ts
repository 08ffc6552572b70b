import type { EventEmitter } from 'node:events'
import type { Clock } from '../../gateway/base/clock.ts'

/** Waits that each have a limit, and all fail at once when what they wait on is gone. */
export class Waits {
  readonly #clock: Clock
  readonly #pending = new Set<(error: Error) => void>()
  #ended: Error | undefined

  constructor(clock: Clock) {
    this.#clock = clock
  }

  /** `late` is the message of the error if the time runs out. */
  within<Value>(limitMs: number, late: string, promise: Promise<Value>): Promise<Value> {
    let release: () => void
    return new Promise<Value>((resolve, reject) => {
      const cancel = this.#clock.after(limitMs, () => reject(new Error(late)))
      this.#pending.add(reject)
      release = () => {
        cancel()
        this.#pending.delete(reject)
      }
      promise.then(resolve, reject)
      if (this.#ended) reject(this.#ended)
    }).finally(() => release())
  }

  /** The first event for which `pick` gives a value. `ask` is called once it is listened for. */
  async event<Value, Args extends unknown[]>(
    [emitter, name]: [EventEmitter, string],
    { limitMs, late, ask }: { limitMs: number; late: string; ask?: () => void },
    pick: (...args: Args) => Value | undefined,
  ): Promise<Value> {
    if (this.#ended) throw this.#ended
    let listener = (..._args: unknown[]): void => {}
    const picked = new Promise<Value>((resolve) => {
      listener = (...args) => {
        const value = pick(...(args as Args))
        if (value !== undefined) resolve(value)
      }
      emitter.on(name, listener)
      ask?.()
    })
    return this.within(limitMs, late, picked).finally(() => emitter.off(name, listener))
  }

  end(cause: string): void {
    this.#ended ??= new Error(cause)
    for (const fail of this.#pending) fail(this.#ended)
  }
}
