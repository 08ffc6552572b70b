/** Comparing costs the product of two lengths, so longer names get no suggestion. */
const maxNameLength = 256
const maxEdits = 3

/** The candidate that `name` is most likely a misspelling of, if any is close enough to suggest. */
export function nearestName(name: string, candidates: Iterable<string>): string | undefined {
  if (name.length > maxNameLength) return undefined
  const typed = name.toLowerCase()
  let editsToBeat = Math.min(maxEdits, Math.max(1, Math.floor(name.length / 3))) + 1
  let nearest: string | undefined
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - name.length) >= editsToBeat) continue
    const edits = editDistance(typed, candidate.toLowerCase())
    if (edits < editsToBeat) {
      editsToBeat = edits
      nearest = candidate
    }
  }
  return nearest
}

/** Insertions, deletions, replacements and swaps of neighbours each count as one edit. */
function editDistance(from: string, to: string): number {
  let twoRowsUp: number[] = []
  let rowAbove = Array.from({ length: to.length + 1 }, (_, column) => column)
  for (let i = 0; i < from.length; i++) {
    const row = [i + 1]
    for (let j = 0; j < to.length; j++) {
      const swapped = i > 0 && j > 0 && from[i] === to[j - 1] && from[i - 1] === to[j]
      row.push(
        Math.min(
          (row[j] as number) + 1,
          (rowAbove[j + 1] as number) + 1,
          (rowAbove[j] as number) + (from[i] === to[j] ? 0 : 1),
          swapped ? (twoRowsUp[j - 1] as number) + 1 : Infinity,
        ),
      )
    }
    twoRowsUp = rowAbove
    rowAbove = row
  }
  return rowAbove[to.length] as number
}
