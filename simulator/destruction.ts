import type { Target } from './faults.ts'
import type { Random } from './random.ts'
import type { Simulation } from './simulation.ts'

const SHARE_OF_SEEDS = 0.3
/** A mesh is healthy once its last fault has been over for this long. A member that was passed over is tried after 5 s. */
const HEALING_MS = 6000
/** The members save their second copies within a second, so no other fault begins in this time. */
const SPARED_MS = 1500
const RETRY_MS = 250

/** One member of a healthy mesh is destroyed. It is replaced by an empty one, removed from the site, or left for dead. Returns its name, in the seeds that have one. */
export function scheduleDestruction(
  site: Simulation,
  random: Random,
  target: Target,
  endMs: number,
  hasBreaks: boolean,
): string | undefined {
  const { meshes = [], uplinks = {} } = site.layout
  const victim = random.pick(target.gateways)
  const others = meshes.find((members) => members.includes(victim))?.filter((name) => name !== victim) ?? []
  if (!random.chance(SHARE_OF_SEEDS) || others.length === 0) return undefined
  // The rest must stay joined without it.
  const isNeeded = Object.entries(uplinks).flat().includes(victim) || hasBreaks
  const fate = isNeeded ? 'replaced' : random.pick(['replaced', 'replaced', 'removed', 'left'] as const)
  const laterMs = random.between(0.1, 1) * random.pick([100, 1500, 8000, 30_000])
  const standIn = random.pick(others)
  const lastMs = site.timeline.nowMs + endMs

  const destroy = (): void => {
    if (!site.isHealthy(HEALING_MS)) {
      if (site.timeline.nowMs + RETRY_MS < lastMs) site.timeline.after(RETRY_MS, destroy)
      return
    }
    site.sparedUntilMs = site.timeline.nowMs + SPARED_MS
    if (fate === 'replaced') site.wipe(victim)
    else site.wipeForGood(victim, standIn)
    site.timeline.at(Math.min(lastMs, site.timeline.nowMs + laterMs), () => {
      if (fate === 'replaced') site.start(victim)
      else if (fate === 'removed') site.gateway(standIn).core?.registry.set('removals', victim, { by: standIn })
    })
  }
  site.timeline.after(target.afterMs, destroy)
  return victim
}
