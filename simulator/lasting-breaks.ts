import { joinedTo } from './checker-detours.ts'
import type { Random } from './random.ts'
import type { Layout } from './simulation.ts'

const SHARE_OF_SEEDS = 0.4

export type Breakage = 'cut' | 'stall' | 'one-way'

/** A link between two members that is never mended. */
export interface LastingBreak {
  between: [string, string]
  how: Breakage | 'never up'
}

/** One link or several, up to all but a chain or a star: a path is left between any two members. */
export function randomLastingBreaks({ meshes = [] }: Layout, random: Random): LastingBreak[] {
  const breaks: LastingBreak[] = []
  if (!random.chance(SHARE_OF_SEEDS)) return breaks
  for (const members of meshes) {
    for (let tries = random.pick([1, 1, 3, 30]); tries > 0 && members.length > 2; tries--) {
      const a = random.pick(members)
      const between: [string, string] = [a, random.pick(members.filter((name) => name !== a))]
      const isWhole = (broken: readonly string[][], ...ends: string[]): boolean =>
        !broken.some((each) => ends.every((name) => each.includes(name)))
      const broken = breaks.map((each) => each.between)
      const joined = joinedTo(a, members, (one, other) => isWhole([...broken, between], one, other))
      if (isWhole(broken, ...between) && joined.length === members.length)
        breaks.push({ between, how: random.pick(['cut', 'stall', 'one-way', 'never up'] as const) })
    }
  }
  return breaks
}
