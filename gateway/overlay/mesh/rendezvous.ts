import { hashText } from '../../base/text-hash.ts'

/** The member that ranks highest for the name. When one comes or goes, only the names that it wins or held move. */
export function highestRanking(members: readonly string[], name: string): string | undefined {
  let best: string | undefined
  let bestRank = -1
  for (const member of members) {
    const rank = hashText(name, hashText(member))
    if (rank < bestRank || (rank === bestRank && member > (best as string))) continue
    best = member
    bestRank = rank
  }
  return best
}
