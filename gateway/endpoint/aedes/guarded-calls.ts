import type { EventEmitter } from 'node:events'
import { inspect } from 'node:util'

const HOOK_TIMEOUT_MS = 10_000

/** The module's code has thrown, rejected or not called back. */
export class HookFault extends Error {}

export type OnFault = (fault: HookFault) => void

export function faultOf(what: string, thrown: unknown): HookFault {
  const cause = thrown instanceof Error ? (thrown.stack?.split('\n', 2).join('') ?? thrown.message) : inspect(thrown)
  return new HookFault(`the module's ${what} failed: ${cause.replace(/\s+/g, ' ')}`)
}

/** Runs the module's code, which may throw or be an async function. */
export function guarded<Result>(what: string, run: () => Result, onFault: OnFault): Result | undefined {
  try {
    const result = run()
    if (result instanceof Promise) result.catch((thrown) => onFault(faultOf(what, thrown)))
    return result
  } catch (thrown) {
    onFault(faultOf(what, thrown))
    return undefined
  }
}

export type Callback<Value> = (error?: Error | null, value?: Value | null) => void

export interface Verdict<Value> {
  error?: Error | undefined
  value?: Value | null | undefined
}

/** Resolves with what a hook first calls back with, or with its fault. `onFault` also hears of one that comes later. */
export function callHook<Value>(
  what: string,
  run: (callback: Callback<Value>) => unknown,
  onFault: OnFault,
): Promise<Verdict<Value>> {
  return new Promise((resolve) => {
    let isAnswered = false
    let timer: NodeJS.Timeout | undefined
    const callback: Callback<Value> = (error, value) => {
      isAnswered = true
      clearTimeout(timer)
      resolve(error ? { error: error instanceof Error ? error : plainError(error) } : { value })
    }
    const fail: OnFault = (fault) => {
      callback(fault)
      onFault(fault)
    }
    guarded(what, () => run(callback), fail)
    if (isAnswered) return
    const late = (): void =>
      fail(new HookFault(`the module's ${what} did not call back in ${HOOK_TIMEOUT_MS / 1000} s`))
    timer = setTimeout(late, HOOK_TIMEOUT_MS).unref()
  })
}

function plainError(given: unknown): Error {
  return typeof given === 'string' ? new Error(given) : Object.assign(new Error(), given)
}

/** Makes each listener fail alone. `onFault` is given the event's arguments. */
export function guardListeners(emitter: EventEmitter, onFault: (fault: HookFault, args: unknown[]) => void): void {
  emitter.emit = (event, ...args): boolean => {
    const listeners = emitter.rawListeners(event)
    for (const listener of listeners) {
      guarded(
        `listener for "${String(event)}"`,
        () => listener.apply(emitter, args),
        (fault) => onFault(fault, args),
      )
    }
    return listeners.length > 0
  }
}
