/** A clock that moves only when a test moves it. */
export function manualClock(startWallMs = Date.UTC(2026, 0, 1)) {
  let now = 0
  let wallOffset = startWallMs
  const timers = []

  function after(delayMs, action) {
    const timer = { at: now + Math.max(0, delayMs), action }
    timers.splice(timers.findLastIndex((other) => other.at <= timer.at) + 1, 0, timer)
    return () => {
      const index = timers.indexOf(timer)
      if (index >= 0) timers.splice(index, 1)
    }
  }

  return {
    wallMs: () => now + wallOffset,
    monotonicMs: () => now,
    after,
    soon: (action) => void after(0, action),
    advance(ms = 0) {
      const end = now + ms
      while (timers.length > 0 && timers[0].at <= end) {
        const timer = timers.shift()
        now = timer.at
        timer.action()
      }
      now = end
    },
    jumpWall(ms) {
      wallOffset += ms
    },
  }
}
