import type { Timing } from './checker-case.ts'
import type { Outages } from './checker-outages.ts'

interface Attempt {
  gateway: string
  askedMs: number
}

/**
 * Whether the last of a client's connections came before word of an earlier one could have reached its gateway. Then
 * nothing that the gateways can see orders the two. With `bySession`, word travels with the session, through every
 * gateway that the client has tried in between.
 */
export function hasRaced(attempts: readonly Attempt[], outages: Outages, timing: Timing, bySession = false): boolean {
  const last = attempts.at(-1) as Attempt
  let wayMs = 0
  return attempts
    .slice(0, -1)
    .toReversed()
    .some(({ gateway, askedMs }, back) => {
      const next = attempts.at(-1 - back) as Attempt
      wayMs = bySession
        ? wayMs + outages.delayBetween(gateway, next.gateway)
        : outages.delayBetween(gateway, last.gateway)
      return gateway !== last.gateway && last.askedMs - askedMs <= timing.clientDelayMs + wayMs
    })
}
