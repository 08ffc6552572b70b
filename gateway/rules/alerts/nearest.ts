import type { Location } from '../../places/location.ts'
import type { PlaceTree } from '../../places/place-tree.ts'
import { measuredM } from '../pairs/metric.ts'

const MAX_PLACES_WALKED = 5000
const LAST = Number.MAX_SAFE_INTEGER

/** By the number of doors on the way, then by how much of their places' names is shared, then by distance. */
export function nearestFirst<Each extends { id: string; location: Location | undefined }>(
  candidates: readonly Each[],
  target: Location | undefined,
  places: PlaceTree,
): Each[] {
  const doors = doorsFrom(target?.place, places)
  const rankOf = ({ location }: Each): number[] => {
    if (!location || !target) return [location ? LAST - 1 : LAST, 0, 0]
    const { place = '' } = location
    return [doors.get(place) ?? LAST - 1, -sharedLevels(place, target.place ?? ''), measuredM(location, target) ?? LAST]
  }
  return candidates
    .map((candidate) => ({ candidate, rank: rankOf(candidate) }))
    .sort(
      (a, b) =>
        a.rank.map((part, index) => part - (b.rank[index] ?? 0)).find(Boolean) ??
        (a.candidate.id < b.candidate.id ? -1 : 1),
    )
    .map(({ candidate }) => candidate)
}

function doorsFrom(start: string | undefined, places: PlaceTree): Map<string, number> {
  const doors = new Map(start === undefined ? [] : [[start, 0]])
  for (const [place, count] of doors) {
    if (doors.size > MAX_PLACES_WALKED) break
    for (const next of places.neighbours(place)) if (!doors.has(next)) doors.set(next, count + 1)
  }
  return doors
}

function sharedLevels(a: string, b: string): number {
  const [ours, theirs] = [a.split('.'), b.split('.')]
  const differs = ours.findIndex((level, depth) => level !== theirs[depth])
  return differs < 0 ? ours.length : differs
}
