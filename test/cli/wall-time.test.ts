import { expect, test } from 'vitest'
import { WallTime } from '../../gateway/runtime/wall-time.ts'

const DAY_MS = 86_400_000

test("GPS time is followed when the board's clock runs fast, but not to before the machine's date", () => {
  let monotonicMs = 0
  const time = new WallTime(() => monotonicMs, '/no/such/folder')
  const hearTwice = (gpsMs) => [time.hearFromGps(gpsMs), time.hearFromGps(gpsMs)]
  const startMs = Math.max(Date.now(), Date.UTC(2026, 0, 1)) + 30 * DAY_MS
  expect(hearTwice(startMs)).toEqual([false, true])

  monotonicMs += 7 * DAY_MS + 30_000
  expect(hearTwice(startMs + 7 * DAY_MS)).toEqual([false, true])
  expect(hearTwice(startMs - 31 * DAY_MS)).toEqual([false, false])
  expect(time.nowMs()).toBe(startMs + 7 * DAY_MS)
})
