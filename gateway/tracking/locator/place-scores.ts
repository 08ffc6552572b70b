import { SILENCE_DBM } from './radio-map.ts'
import type { Level } from './signals.ts'
import type { Fingerprint, SiteModel } from './site-model.ts'

/** Turns the log of two places' odds into the lead in dB that is about as convincing. */
export const DB_A_LOG_ODDS = 5
/** A receiver that should hear the badge and does not may be dead. */
const MAX_SILENCE_MISFIT_DB = 10
/** One receiver, which may be behind somebody, can count no more than this against a fingerprint. */
const MAX_MISFIT_DB = 20
/** A badge in a surveyed place differs from its fingerprint by about this much at each receiver. */
const USUAL_MISFIT_DB = 7

/** How well each place nearby explains the levels, in dB behind a perfect answer. */
export function scorePlaces(levels: readonly Level[], site: SiteModel): Map<string, number> {
  const scores = new Map<string, number>()
  const loudestDbm = levels[0]?.dbm ?? SILENCE_DBM
  for (const { receiver, dbm } of levels) {
    const place = site.receiver(receiver)?.place
    if (place !== undefined && !scores.has(place)) scores.set(place, dbm - loudestDbm)
  }
  // A survey shows a few of the ways to be in a room, so the room's own receiver keeps half of the say.
  for (const [place, score] of scoreSurveyed(levels, site))
    scores.set(place, (score + (scores.get(place) ?? score)) / 2)
  return scores
}

function scoreSurveyed(levels: readonly Level[], site: SiteModel): Map<string, number> {
  const misfits = new Map<string, number>()
  for (const { receiver } of levels.slice(0, 2)) {
    for (const fingerprint of site.fingerprintsNear(receiver)) {
      const { place } = fingerprint
      misfits.set(place, Math.min(misfitOf(levels, fingerprint), misfits.get(place) ?? Number.POSITIVE_INFINITY))
    }
  }
  // If even the best fits badly, the badge may be somewhere that was not surveyed.
  const excused = Math.min(levels.length, ...misfits.values())
  for (const [place, misfit] of misfits) misfits.set(place, (DB_A_LOG_ODDS * (excused - misfit)) / 2)
  return misfits
}

/** The squared distance in usual misfits, less what all receivers share: the badge may be louder than the surveyor's. */
function misfitOf(levels: readonly Level[], { dbmByReceiver, loudest, ownReceiver }: Fingerprint): number {
  let count = 0
  let sum = 0
  let squares = 0
  const add = (differenceDb: number): void => {
    const limited = Math.max(-MAX_MISFIT_DB, Math.min(MAX_MISFIT_DB, differenceDb))
    count += 1
    sum += limited
    squares += limited * limited
  }
  for (const { receiver, dbm } of levels) {
    const differenceDb = Math.max(SILENCE_DBM, dbm) - (dbmByReceiver.get(receiver) ?? SILENCE_DBM)
    // Close to a radio, a step changes much: being nearer to it than the surveyor was is no sign of being elsewhere.
    add(receiver === ownReceiver ? Math.min(USUAL_MISFIT_DB, differenceDb) : differenceDb)
  }
  for (const [receiver, dbm] of loudest)
    if (!levels.some((level) => level.receiver === receiver)) add(Math.max(-MAX_SILENCE_MISFIT_DB, SILENCE_DBM - dbm))
  return (squares - (sum * sum) / (count + 1)) / USUAL_MISFIT_DB ** 2
}
