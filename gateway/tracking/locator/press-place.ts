import { UNNAMED } from './floor-grid.ts'
import { best, gainDbOf } from './place-choice.ts'
import { DB_A_LOG_ODDS, scorePlaces } from './place-scores.ts'
import { PositionFilter } from './position-filter.ts'
import type { Level } from './signals.ts'
import type { SiteModel } from './site-model.ts'
import type { Snapshot } from './snapshots.ts'

/** To move a device that is heard all the time. It is more than one advertisement can give, and less than two. */
const EVIDENCE_DB_S = 15
/** What was heard this long ago counts for a third: it is about the time that it takes to leave a room. */
const MEMORY_MS = 4000
/** A device counts as heard all the time with this much remembered listening: an advertisement every two seconds. */
const FULL_TRUST_S = 1.5
/** A slow tag that has kept its rhythm is trusted this far, and by a third as much after `STAY_MS` unheard. */
const RHYTHM_TRUST = 0.6
const STAY_MS = 30_000
/** A burst of repeats is more evidence than the device usually gives, but not much more: they share their shadowing. */
const MAX_PRESS_S = 1.5
const NO_DOOR_FACTOR = 2
const MAX_SNAPSHOTS = 16

/**
 * Where a device was at the last of `snapshots`, given that the locator has it `here`. The locator can wait for more
 * sightings and a press cannot, so the evidence needed for a move shrinks as the locator's knowledge grows old.
 */
export function placeAtLast(
  snapshots: readonly Snapshot[],
  here: string | undefined,
  site: SiteModel,
  reluctance: (place: string) => number = () => 1,
): string | undefined {
  const last = snapshots.at(-1)
  if (!last) return here
  if (here === undefined || snapshots.length === 1) return best(scoreAlone(last.levels, site)) ?? here

  const since = Math.max(
    snapshots.findLastIndex(({ followsSilence }) => followsSilence),
    snapshots.length - MAX_SNAPSHOTS,
  )
  const previous = snapshots.at(-2) as Snapshot
  const pressS = Math.min(MAX_PRESS_S, Math.sqrt(Math.max(1, last.repeats / previous.repeats)))
  let evidence = new Map<string, number>()
  let heardS = 0
  for (const [index, snapshot] of snapshots.entries()) {
    const gapMs = snapshot.atMs - (snapshots[index - 1]?.atMs ?? Number.NEGATIVE_INFINITY)
    const seconds = snapshot === last ? pressS : Math.min(1, gapMs / 1000)
    if (snapshot !== last) heardS += seconds * Math.exp((snapshot.atMs - last.atMs) / MEMORY_MS)
    if (index < since) continue
    const scores = scoreAlone(snapshot.levels, site)
    const hereDb = scores.get(here) ?? unheardScore(snapshot, snapshots[since] as Snapshot)
    const before = evidence
    evidence = new Map()
    for (const [place, db] of scores) {
      // Gains are capped, so the lead itself chooses among places that are all far ahead.
      const gainDb = gainDbOf(db - hereDb) + Math.min(0, db)
      evidence.set(place, Math.max(0, (before.get(place) ?? 0) + gainDb * seconds))
    }
  }
  const unheardMs = last.atMs - previous.atMs
  const byRhythm = last.followsSilence ? 0 : RHYTHM_TRUST * Math.exp(-unheardMs / STAY_MS)
  const byListening = Math.min(1, heardS / FULL_TRUST_S)
  const needed = (place: string): number => {
    // Given a few seconds unheard, a wearer can walk round any wall.
    const hindrance = reluctance(place) * (site.canWalk(here, place) ? 1 : NO_DOOR_FACTOR)
    return EVIDENCE_DB_S * Math.max(byListening, byRhythm) * (1 + (hindrance - 1) * byListening)
  }
  return best(new Map([...evidence].filter(([place, evidenceDbS]) => evidenceDbS > needed(place)))) ?? here
}

/** Where a device is that was last pressed `here`, and is heard at no other time. That only settles a near tie. */
export function placeOfSilent({ levels }: Snapshot, here: string, site: SiteModel): string {
  const scores = scoreAlone(levels, site)
  const leadDb = -(scores.get(here) ?? Number.NEGATIVE_INFINITY)
  return gainDbOf(leadDb) > 0 ? (best(scores) ?? here) : here
}

/** No radio speaks for the place. If that was so from the start, its radio may be dead, and only a change counts. */
function unheardScore(snapshot: Snapshot, first: Snapshot): number {
  if (snapshot === first) return Number.NEGATIVE_INFINITY
  return -Math.abs((snapshot.levels[0] as Level).dbm - (first.levels[0] as Level).dbm)
}

/** As the locator would score these levels if it had heard nothing before, in dB behind the best place. */
function scoreAlone(levels: readonly Level[], site: SiteModel): Map<string, number> {
  const scores = behindBest(scorePlaces(levels, site))
  const place = best(scores)
  const grid = place === undefined || site.isSurveyedWhole(place) ? undefined : site.gridOf(place)
  const filter = grid && grid.ownerFor(place as string) !== UNNAMED ? new PositionFilter(grid) : undefined
  if (!filter?.update(levels, Number.MAX_SAFE_INTEGER)) return scores
  const odds = [...filter.chances()].map(([name, chance]) => [name, DB_A_LOG_ODDS * Math.log(chance + 1e-9)] as const)
  return new Map([...scores, ...behindBest(new Map(odds))])
}

function behindBest(scores: Map<string, number>): Map<string, number> {
  const topDb = Math.max(...scores.values())
  return new Map([...scores].map(([place, db]) => [place, db - topDb]))
}
