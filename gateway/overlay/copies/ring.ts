/** A member that has been away this long is taken to be lost, and what it held is copied again. A reboot is shorter. */
export const LOST_AFTER_MS = 300_000

/** The members in order of name, going round from `first`, which need not be one of them. */
export function ringFrom(members: readonly string[], first: string): string[] {
  const sorted = members.toSorted()
  return [...sorted.filter((name) => name >= first), ...sorted.filter((name) => name < first)]
}
