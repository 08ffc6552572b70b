import { vi } from 'vitest'
import { manualClock } from './manual-clock.ts'

/** What an adapter is handed, recording all that it is told. Its clock is manual. */
export function adapterHost() {
  const log = { debug: [], info: [], warn: [], error: [] }
  const heard = []
  const fixes = []
  const clock = manualClock()
  const timers = new Set()

  function after(delayMs, action) {
    const timer = { dueMs: clock.monotonicMs() + delayMs }
    timers.add(timer)
    const cancel = clock.after(delayMs, () => timers.delete(timer) && action())
    return () => timers.delete(timer) && cancel()
  }

  return {
    clock: { ...clock, after },
    logger: Object.fromEntries(Object.entries(log).map(([level, lines]) => [level, (line) => lines.push(line)])),
    onAdvertisement: ({ data, ...rest }) => heard.push({ ...rest, data: Buffer.from(data).toString('hex') }),
    onFix: (fix) => fixes.push(fix),
    log,
    heard,
    fixes,
    timers,
    /** Waits until the adapter is between attempts, when its only timer is the retry, and skips to the next. */
    async retry() {
      await vi.waitUntil(() => timers.size === 1, { timeout: 20_000, interval: 5 })
      clock.advance([...timers][0].dueMs - clock.monotonicMs())
    },
    /** Lets `ms` pass a second at a time, with a turn for real input and output after each. */
    async pass(ms) {
      for (let passed = 0; passed < ms; passed += 1000) {
        clock.advance(Math.min(1000, ms - passed))
        await new Promise((resolve) => setImmediate(resolve))
      }
    },
  }
}
