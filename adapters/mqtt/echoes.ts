import { createHash } from 'node:crypto'

/** More than can be on their way at once. */
const MAX_EXPECTED = 10_000

/** What has been sent to a broker that will send it straight back, since MQTT 3 cannot ask it not to. */
export class Echoes {
  private readonly expected = new Map<string, number>()

  expect(topic: string, payload: Uint8Array): void {
    const key = keyOf(topic, payload)
    this.expected.set(key, (this.expected.get(key) ?? 0) + 1)
    if (this.expected.size > MAX_EXPECTED) this.expected.delete(this.expected.keys().next().value as string)
  }

  /** Each expectation is met once. */
  isEcho(topic: string, payload: Uint8Array): boolean {
    if (this.expected.size === 0) return false
    const key = keyOf(topic, payload)
    const count = this.expected.get(key) ?? 0
    if (count > 1) this.expected.set(key, count - 1)
    else this.expected.delete(key)
    return count > 0
  }
}

function keyOf(topic: string, payload: Uint8Array): string {
  return createHash('sha256').update(`${topic}\0`).update(payload).digest('base64')
}
