import type { CoreSettings } from '../gateway/broker/core.ts'
import type { RouteBy } from '../gateway/transport/nats/selectors.ts'
import type { Random } from './random.ts'
import type { Layout, Simulation } from './simulation.ts'

export type SmallLimit = 'tail' | 'history' | 'buffers'

/** A tree of meshes, its speeds and its limits. */
export function randomLayout(random: Random): { layout: Layout; smallLimits: SmallLimit[] } {
  const shape = random.pick(['mesh', 'mesh', 'mesh', 'vans', 'vans', 'chain', 'two meshes'] as const)
  const home = ['a', 'b', 'c', 'd', 'e'].slice(0, 2 + random.below(shape === 'mesh' ? 4 : 2))
  const meshes = [home]
  const uplinks: Record<string, string> = {}
  if (shape !== 'mesh') uplinks.v = random.pick(home)
  if (shape === 'vans' && random.chance(0.5)) uplinks.w = random.pick(home)
  if (shape === 'chain') uplinks.w = 'v'
  if (shape === 'two meshes') meshes.push(['v', 'w'])
  return withLimits({ meshes, uplinks }, random)
}

/** Two or three sites on a backbone. The first member of each can carry it, and most of the others. */
export function randomBackboneLayout(random: Random): { layout: Layout; smallLimits: SmallLimit[] } {
  const sites = ['a', 'b', 'c'].slice(0, 2 + random.below(2))
  const meshes = sites.map((site) => Array.from({ length: 1 + random.below(3) }, (_, index) => `${site}${index + 1}`))
  const carriers = meshes.flatMap((members) => members.filter((_, index) => index === 0 || random.chance(0.6)))
  return withLimits({ meshes, carriers }, random)
}

/** Each carrier has an `overlay.routeBy` of its own, and some streams begin with plain subjects. */
export function routeAtRandom({ cluster, clusterWires }: Simulation, random: Random): void {
  const choices: RouteBy[] = [{}, { '#': [['level']] }, { 'alarm/#': [['n'], ['level']] }, { 'door/#': [['level']] }]
  for (const wire of clusterWires) wire.routeBy = random.pick(choices)
  cluster.plainPosts = random.pick([0, 0, 10, 30])
}

function withLimits(shape: Layout, random: Random): { layout: Layout; smallLimits: SmallLimit[] } {
  const smallLimits = (['tail', 'history', 'buffers'] as const).filter(() => random.chance(0.15))
  const settings: Partial<CoreSettings> = {}
  if (smallLimits.includes('tail')) settings.tailBytes = random.pick([1, 2000])
  if (smallLimits.includes('history')) settings.history = { sizeBytes: random.pick([1, 2000]), ageMs: 1000 }
  if (smallLimits.includes('buffers')) {
    settings.buffers = { messages: 3 + random.below(20), sizeBytes: 64e6, ageMs: 86_400_000 }
  }
  const speeds = { linkDelayMs: random.pick([1, 5, 5, 20, 40]), syncMs: random.pick([0.5, 3, 3, 20]) }
  return { layout: { ...shape, settings, ...speeds }, smallLimits }
}
