import { SILENCE_DBM } from './radio-map.ts'
import type { Heard } from './recent-sightings.ts'
import { amplitudeOf, dbmOf, type Level } from './signals.ts'

/** Sightings this close together make one snapshot. */
export const SNAPSHOT_MS = 500
/** A gap of this many times the one before is a silence, after which the levels from before say nothing. */
const GAPS_A_SILENCE = 3.5
export const MIN_SILENCE_MS = 2500
/** What a receiver is taken to have lost for each advertisement that it misses, and each second since the last. */
const MISS_DB = 6
const MISS_DB_A_S = 0.5

/** How the receivers heard a device at one moment. */
export interface Snapshot {
  atMs: number
  /** Loudest first. */
  levels: Level[]
  /** The most sightings by one receiver. */
  repeats: number
  followsSilence: boolean
}

/** Groups sightings, which come oldest first. */
export function groupByMoment(sightings: readonly Heard[]): Heard[][] {
  const groups: Heard[][] = []
  for (const sighting of sightings) {
    const group = groups.at(-1)
    if (group && sighting.atMs - (group[0] as Heard).atMs < SNAPSHOT_MS) group.push(sighting)
    else groups.push([sighting])
  }
  return groups
}

/**
 * One snapshot for each group. A receiver that has missed a group may only have lost a packet, so it stays in at a lower
 * level. It also loses what the loudest has gained, since a wearer who nears one radio leaves another.
 */
export function snapshotsOf(groups: readonly Heard[][]): Snapshot[] {
  let before = new Map<string, number>()
  let [lastAtMs, lastGapMs] = [Number.NEGATIVE_INFINITY, 0]
  return groups.map((group) => {
    const atMs = Math.min(...group.map((sighting) => sighting.atMs))
    const followsSilence = atMs - lastAtMs > Math.max(MIN_SILENCE_MS, GAPS_A_SILENCE * lastGapMs)
    lastGapMs = Number.isFinite(lastAtMs) ? atMs - lastAtMs : 0
    lastAtMs = atMs

    const { dbmByReceiver, repeats } = averaged(group)
    const [loudest, loudestDbm] = [...dbmByReceiver].reduce((a, b) => (b[1] > a[1] ? b : a))
    const riseDb = Math.max(0, loudestDbm - (before.get(loudest) ?? SILENCE_DBM))
    const lossDb = MISS_DB * repeats + (MISS_DB_A_S * lastGapMs) / 1000 + riseDb
    for (const [receiver, dbm] of followsSilence ? [] : before) {
      if (!dbmByReceiver.has(receiver) && dbm - lossDb > SILENCE_DBM) dbmByReceiver.set(receiver, dbm - lossDb)
    }
    before = dbmByReceiver
    const levels = [...dbmByReceiver].map(([receiver, dbm]) => ({ receiver, dbm, recentDbm: dbm, fadeDb: 0 }))
    return { atMs, levels: levels.sort((a, b) => b.dbm - a.dbm), repeats, followsSilence }
  })
}

function averaged(group: readonly Heard[]): { dbmByReceiver: Map<string, number>; repeats: number } {
  const sums = new Map<string, { amplitude: number; count: number }>()
  for (const { receiver, dbm } of group) {
    const { amplitude = 0, count = 0 } = sums.get(receiver) ?? {}
    sums.set(receiver, { amplitude: amplitude + amplitudeOf(dbm), count: count + 1 })
  }
  return {
    dbmByReceiver: new Map([...sums].map(([receiver, { amplitude, count }]) => [receiver, dbmOf(amplitude / count)])),
    repeats: Math.max(...[...sums.values()].map(({ count }) => count)),
  }
}
