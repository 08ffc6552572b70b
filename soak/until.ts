import { setTimeout as sleep } from 'node:timers/promises'

/** Returns whether it came true in time. */
export async function until(holds: () => boolean, limitMs: number): Promise<boolean> {
  const endMs = performance.now() + limitMs
  while (!holds() && performance.now() < endMs) await sleep(50)
  return holds()
}
