/** About the time that a walker takes to pass through a few fades. */
const SMOOTHING_MS = 700
/** For the position filter, which averages by itself and needs only the sightings since its last step. */
const RECENT_MS = 300
/** A sighting in a burst still counts for this much of the average. */
const MIN_WEIGHT = 0.1

/** A receiver fades once it has missed this many of its usual intervals. */
const GRACE_INTERVALS = 3
const MIN_INTERVAL_MS = 400
const FADE_DB_AN_INTERVAL = 3
/** Silence counts against a receiver only as far as others go on hearing the device. */
const MAX_FADE_DB_A_ROUND = 6
const FORGET_AT_FADE_DB = 60
const MAX_RECEIVERS = 32
/** Further receivers are too faint to add anything but work. */
const MAX_LEVELS = 12

/** How well one receiver hears a device. */
export interface Level {
  receiver: string
  dbm: number
  recentDbm: number
  /** How much has been taken off both because the receiver has gone quiet. */
  fadeDb: number
}

interface Signal extends Level {
  amplitude: number
  recentAmplitude: number
  heardAtMs: number
  /** How often this receiver usually hears the device. */
  intervalMs: number | undefined
  round: number
}

/** Signals are averaged as amplitudes: fades are deep and peaks are not, so a mean of decibels follows the fades. */
export function amplitudeOf(dbm: number): number {
  return Math.exp((dbm * Math.LN10) / 20)
}

export function dbmOf(amplitude: number): number {
  return 20 * Math.log10(amplitude)
}

function weightOf(gapMs: number, memoryMs: number): number {
  return Math.max(MIN_WEIGHT, 1 - Math.exp(-gapMs / memoryMs))
}

/** How well each receiver has been hearing one device. */
export class Signals {
  readonly #signals = new Map<string, Signal>()
  /** Roughly, the number of advertisements so far: a round ends when a receiver reports for a second time. */
  #round = 0

  hear(receiver: string, dbm: number, atMs: number): void {
    const amplitude = amplitudeOf(dbm)
    const signal = this.#signals.get(receiver)
    if (!signal) {
      // One literal: an object made by spreading is several times slower to update.
      this.#signals.set(receiver, {
        receiver,
        dbm,
        recentDbm: dbm,
        fadeDb: 0,
        amplitude,
        recentAmplitude: amplitude,
        heardAtMs: atMs,
        intervalMs: undefined,
        round: this.#round,
      })
      if (this.#signals.size > MAX_RECEIVERS) this.#forgetWeakest()
      return
    }
    const gapMs = Math.max(0, atMs - signal.heardAtMs)
    signal.amplitude += weightOf(gapMs, SMOOTHING_MS) * (amplitude - signal.amplitude)
    signal.recentAmplitude += weightOf(gapMs, RECENT_MS) * (amplitude - signal.recentAmplitude)
    // An absence is not a rhythm: taken as one, it would keep this receiver from fading when the device leaves again.
    const usualMs = signal.intervalMs ?? gapMs
    const longestMs = (GRACE_INTERVALS + 1) * Math.max(MIN_INTERVAL_MS, usualMs)
    signal.intervalMs = 0.75 * usualMs + 0.25 * Math.min(gapMs, longestMs)
    signal.heardAtMs += gapMs
    if (signal.round === this.#round) this.#round += 1
    signal.round = this.#round
  }

  forget(receiver: string): void {
    this.#signals.delete(receiver)
  }

  /** Loudest first. */
  levels(nowMs: number): Level[] {
    const levels: Level[] = []
    for (const signal of this.#signals.values()) {
      signal.fadeDb = this.#fadeDb(signal, nowMs)
      signal.dbm = dbmOf(signal.amplitude) - signal.fadeDb
      signal.recentDbm = dbmOf(signal.recentAmplitude) - signal.fadeDb
      if (signal.fadeDb >= FORGET_AT_FADE_DB) this.#signals.delete(signal.receiver)
      else levels.push(signal)
    }
    levels.sort((a, b) => b.dbm - a.dbm)
    return levels.length > MAX_LEVELS ? levels.slice(0, MAX_LEVELS) : levels
  }

  #forgetWeakest(): void {
    this.forget([...this.#signals.values()].reduce((a, b) => (b.dbm < a.dbm ? b : a)).receiver)
  }

  #fadeDb(signal: Signal, nowMs: number): number {
    const missedIntervals = (nowMs - signal.heardAtMs) / Math.max(MIN_INTERVAL_MS, signal.intervalMs ?? 0)
    return Math.min(
      Math.max(0, missedIntervals - GRACE_INTERVALS) * FADE_DB_AN_INTERVAL,
      (this.#round - signal.round) * MAX_FADE_DB_A_ROUND,
    )
  }
}
