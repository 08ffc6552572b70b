import { check, noTotals, type Verdict } from './checker.ts'
import { type Evidence, SIMULATED_TIMING } from './checker-case.ts'
import { unfounded } from './checker-excuses.ts'
import { Outages } from './checker-outages.ts'
import type { SmallLimit } from './random-layout.ts'
import type { NewFolder } from './simulated-disk.ts'
import type { Simulation } from './simulation.ts'
import { Workload } from './workload.ts'

export function evidenceOf(site: Simulation, smallLimits: readonly SmallLimit[] = []): Evidence {
  const sessions = [...site.gateways].flatMap(([gateway, { core }]) => [
    ...[...(core?.sessions.values() ?? [])].map(({ id }) => ({ gateway, client: id, retired: false })),
    ...[...(core?.sessions.retired.values() ?? [])].map(({ id }) => ({ gateway, client: id, retired: true })),
  ])
  const wires = [...site.wires, ...site.clusterWires].map(({ a, b, kind }) => ({
    between: [a.name, b.name] as [string, string],
    kind,
    delayMs: site.layout.delayBetween?.(a.name, b.name) ?? site.layout.linkDelayMs ?? 5,
  }))
  const { history, logs, layout, timeline } = site
  const bufferMessages = layout.settings?.buffers?.messages
  return { history, logs, wires, smallLimits, bufferMessages, sessions, endMs: timeline.nowMs }
}

/** Plays a seed's workload and judges it. `prepare` may tap or sabotage the site first. */
export function runSeed(
  seed: number,
  prepare?: (site: Simulation) => void,
  backbone = false,
  newFolder?: NewFolder,
): Verdict & { site: Simulation } {
  const workload = new Workload(seed, backbone, newFolder)
  const { site } = workload
  prepare?.(site)
  try {
    workload.play()
  } catch (error) {
    const detail = String((error as Error).stack)
      .split(/\n\s*/, 4)
      .join(' ')
    return {
      site,
      violations: [{ kind: 'exception', atMs: site.timeline.nowMs, detail }],
      totals: noTotals(),
      excused: {},
    }
  }
  const evidence = evidenceOf(site, workload.smallLimits)
  const history = evidence.history.filter((each) => !('client' in each) || /^(handset|publisher)-/.test(each.client))
  const verdict = check({ ...evidence, history })
  const outages = new Outages(evidence.history, evidence.wires, SIMULATED_TIMING.recoveryMs)
  const violations = [
    ...verdict.violations,
    ...workload.strands.flatMap((strand) => strand.check(evidence, outages, verdict.excused)),
  ]
  for (const detail of unfounded(verdict.excused, evidence.history, site.layout.carriers))
    violations.push({ kind: 'unfounded excuse', atMs: evidence.endMs, detail })
  return { site, ...verdict, violations: violations.sort((a, b) => a.atMs - b.atMs) }
}
