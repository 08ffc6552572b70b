import { createHash } from 'node:crypto'
import type { Clock } from '../../gateway/base/clock.ts'

/** In each generation. More than can be on their way at once. */
const MAX_EXPECTED = 10_000
/** An echo is expected for one to three of these. One that was lost would swallow a real message, however much later. */
const GENERATION_MS = 300_000

type Counts = Map<string, number>

/** What has been sent to a broker that will send it straight back, since MQTT 3 cannot ask it not to. */
export class Echoes {
  private recent: Counts = new Map()
  private older: Counts = new Map()
  private recentAgeMs = 0
  private agedAtMs: number
  private pauses = 0

  constructor(private readonly clock: Clock) {
    this.agedAtMs = clock.monotonicMs()
  }

  expect(topic: string, payload: Uint8Array): void {
    this.age()
    const { recent } = this
    const key = keyOf(topic, payload)
    recent.set(key, (recent.get(key) ?? 0) + 1)
    if (recent.size > MAX_EXPECTED) recent.delete(recent.keys().next().value as string)
  }

  /** Each expectation is met once, the newest first, so that a lost one is left to grow old. */
  isEcho(topic: string, payload: Uint8Array): boolean {
    this.age()
    if (this.recent.size + this.older.size === 0) return false
    const key = keyOf(topic, payload)
    return takeOne(this.recent, key) || takeOne(this.older, key)
  }

  /** For time in which no echo can arrive: nothing ages until the result is called, once. */
  pause(): () => void {
    this.age()
    this.pauses++
    return () => {
      this.age()
      this.pauses--
    }
  }

  private age(): void {
    const nowMs = this.clock.monotonicMs()
    if (this.pauses === 0) this.recentAgeMs += nowMs - this.agedAtMs
    this.agedAtMs = nowMs
    if (this.recentAgeMs < GENERATION_MS) return
    this.older = this.recentAgeMs < 2 * GENERATION_MS ? this.recent : new Map()
    this.recent = new Map()
    this.recentAgeMs = 0
  }
}

function takeOne(counts: Counts, key: string): boolean {
  const count = counts.get(key) ?? 0
  if (count > 1) counts.set(key, count - 1)
  else counts.delete(key)
  return count > 0
}

function keyOf(topic: string, payload: Uint8Array): string {
  return createHash('sha256').update(`${topic}\0`).update(payload).digest('base64')
}
