import type { Outages, Period } from './checker-outages.ts'
import type { Story } from './checker-stories.ts'

/** A handover may be under way for this long after its CONNECT. */
export const HANDOVER_MS = 1500

/**
 * When a client's session may have been in two versions: from a connection to one gateway while another that had the
 * session was dead or cut off from it, until they were in touch again. Only these excuse repeats and disorder.
 */
export function splitsOf({ connections }: Story, outages: Outages): Period[] {
  const splits: Period[] = []
  /** Until when each gateway may have a version. */
  const holders = new Map<string, number>()
  for (const [index, { gateway, askedMs, closedMs, closedByGateway }] of connections.entries()) {
    const evicted = closedByGateway && !touches(outages.crashes(gateway), askedMs, closedMs)
    for (const [holder, heldUntilMs] of holders) {
      if (holder === gateway || heldUntilMs < askedMs) continue
      const outage = outages.during(holder, gateway, askedMs, askedMs + HANDOVER_MS)
      if (outage) splits.push({ fromMs: askedMs, untilMs: outage.untilMs })
      const releasedMs = outage ? outage.untilMs + outages.recoveryMs : askedMs + HANDOVER_MS
      // A connection that was never accepted may never have reached its gateway.
      const accepted = Number.isFinite(connections[index]?.acceptedMs)
      // An earlier connection has won the session back.
      if (evicted) holders.set(holder, Number.POSITIVE_INFINITY)
      else if (Number.isFinite(heldUntilMs))
        holders.set(holder, outage ? Math.max(heldUntilMs, releasedMs) : heldUntilMs)
      else if (accepted) holders.set(holder, releasedMs)
    }
    holders.set(gateway, Number.POSITIVE_INFINITY)
  }
  return splits
}

export function touches(periods: readonly Period[], fromMs: number, untilMs: number): boolean {
  return periods.some((period) => period.fromMs <= untilMs && period.untilMs >= fromMs)
}
