/** One `seq` for each origin. An origin that is not named stands at 0, before its first entry. */
export type Frontier = Readonly<Record<string, number>>

export function seqAt(frontier: Frontier, origin: string): number {
  return frontier[origin] ?? 0
}

/** The later of the two, origin by origin. */
export function joined(a: Frontier, b: Frontier): Frontier {
  const later = { ...a }
  for (const [origin, seq] of Object.entries(b)) later[origin] = Math.max(seq, seqAt(a, origin))
  return later
}

/** The earlier of the two, origin by origin. */
export function earlier(a: Frontier, b: Frontier): Frontier {
  return Object.fromEntries(Object.entries(a).map(([origin, seq]) => [origin, Math.min(seq, seqAt(b, origin))]))
}

/** Whether `a` is nowhere past `b`. */
export function isWithin(a: Frontier, b: Frontier): boolean {
  return Object.entries(a).every(([origin, seq]) => seq <= seqAt(b, origin))
}
