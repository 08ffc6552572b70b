/** `archive` in a gateway's health. */
export interface ArchiveFigures {
  records: number
  healing?: { from: string; fetched: number; expected: number }
  /** Why the last try to fetch from a member failed. */
  healingProblem?: string
  /** No member within reach is known to have all that this one has. */
  onlyCopy?: true
}
