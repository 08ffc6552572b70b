import type { Random } from '../simulator/random.ts'
import type { Impairment } from './network.ts'

const ROUND = ['full disk', 'SIGKILL', 'partition', 'packet loss', 'clock jump', 'broken link'] as const
export const FAULT_KINDS = [...ROUND, 'destruction'] as const
const MEAN_GAP_MS = 20_000
const LONGEST_MS = 15_000
/** A broken link excuses only its first seconds, so it begins each round and lasts through other faults. */
const BROKEN_LINK_MS = 45_000
const DESTRUCTION_GAP_MS = 150_000
const REPLACED_WITHIN_MS = 10_000
const SHIFTS_MS = [5000, 3_600_000, 86_400_000, 10 * 365 * 86_400_000]

export type Fault = { atMs: number; forMs: number } & (
  | { kind: 'SIGKILL' | 'destruction' | 'full disk'; gateway: string }
  | { kind: 'clock jump'; gateway: string; shiftMs: number }
  | { kind: 'partition' | 'packet loss' | 'broken link'; impairment: Impairment }
)

/**
 * The faults of a run, timed from its beginning. They come in rounds with one of each kind, and may overlap. A short run
 * has one round, closer together. The first gateway is never killed. Now and then, from the start, one is destroyed.
 */
export function planFaults(random: Random, gateways: readonly string[], durationMs: number): Fault[] {
  const count = Math.max(ROUND.length, Math.round(durationMs / MEAN_GAP_MS))
  const gapMs = durationMs / (count + 1)
  const faults: Fault[] = []
  let round: Fault['kind'][] = []
  for (let index = 0; index < count; index++) {
    if (round.length === 0)
      round = [
        ...shuffled(
          random,
          ROUND.filter((kind) => kind !== 'broken link'),
        ),
        'broken link',
      ]
    const atMs = gapMs * (index + random.between(0, 1.5))
    const kind = round.pop() as Fault['kind']
    const lengthMs = kind === 'broken link' ? BROKEN_LINK_MS : random.between(1000, Math.min(2 * gapMs, LONGEST_MS))
    faults.push(draw(random, kind, gateways, { atMs, forMs: Math.min(lengthMs, durationMs - atMs) }))
  }
  for (let atMs = 0; atMs === 0 || atMs + DESTRUCTION_GAP_MS / 2 < durationMs; atMs += DESTRUCTION_GAP_MS) {
    const forMs = random.between(0, Math.min(REPLACED_WITHIN_MS, durationMs / 8))
    faults.push(draw(random, 'destruction', gateways, { atMs, forMs }))
  }
  return faults.sort((a, b) => a.atMs - b.atMs)
}

function draw(
  random: Random,
  kind: Fault['kind'],
  gateways: readonly string[],
  time: Pick<Fault, 'atMs' | 'forMs'>,
): Fault {
  const order = shuffled(random, gateways)
  const gateway = order[0] as string
  switch (kind) {
    case 'SIGKILL':
    case 'destruction':
      return { ...time, kind, gateway: random.pick(gateways.slice(1)) }
    case 'full disk':
      return { ...time, kind, gateway }
    case 'clock jump':
      return { ...time, kind, gateway, shiftMs: random.pick([-1, 1]) * random.pick(SHIFTS_MS) }
    case 'packet loss': {
      const percent = 5 + random.below(26)
      return { ...time, kind, impairment: { type: 'lossy', percent, side: [gateway], others: order.slice(1) } }
    }
    case 'partition': {
      const side = order.splice(0, 1 + random.below(2))
      return { ...time, kind, impairment: { type: random.pick(['stall', 'cut'] as const), side, others: order } }
    }
    case 'broken link': {
      const type = random.pick(['stall', 'cut', 'one-way'] as const)
      const others = order.slice(1, 1 + random.pick([1, 1, order.length - 2]))
      return { ...time, kind, impairment: { type, side: [gateway], others } }
    }
  }
}

function shuffled<T>(random: Random, items: readonly T[]): T[] {
  const left = [...items]
  return items.flatMap(() => left.splice(random.below(left.length), 1))
}
