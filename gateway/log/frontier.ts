/** One `seq` for each origin. An origin that is not named stands at 0, before its first entry. */
export type Frontier = Readonly<Record<string, number>>

export function seqAt(frontier: Frontier, origin: string): number {
  return frontier[origin] ?? 0
}
