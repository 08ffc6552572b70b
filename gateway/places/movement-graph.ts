import type { PlaceTree } from './place-tree.ts'

/** The places that one can be in after at most `steps` moves from `place`, sorted: the possible locations. */
export function ploc(tree: PlaceTree, place: string, steps: number): string[] {
  const reached = new Set([place])
  let edge = [place]
  for (let step = 0; step < steps && edge.length > 0; step++) {
    edge = [...new Set(edge.flatMap((from) => tree.neighbours(from)))].filter((next) => !reached.has(next))
    for (const next of edge) reached.add(next)
  }
  return [...reached].sort()
}

/** How many moves to allow for where a filter arrives `delayMs` late. The next place is always allowed for. */
export function stepsWithin(delayMs: number, dwellMs: number): number {
  return Math.max(1, Math.floor(delayMs / dwellMs))
}
