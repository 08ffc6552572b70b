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

/** A device counts as quick with this gap between steps, and as wholly slow with twice that. */
const QUICK_GAP_S = 1
/** A slow device's last level keeps this share of the average, since one advertisement may fall in a deep fade. */
const SLOW_KEPT_SHARE = 0.5
const SLOW_MEMORY_S = 20
const SLOW_MISS_DB = 1
/** Fading alone lifts a signal by this much, and a faint one from anywhere up to `FAINT_DBM`. */
const USUAL_RISE_DB = 6
const FAINT_DBM = -85

/** How well one receiver hears a device. */
export interface Level {
  receiver: string
  dbm: number
  /** Absent if the receiver has missed a slow device's last advertisement, which others heard. */
  recentDbm: number | undefined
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
  /** Heard since the levels were last taken. */
  isFresh: boolean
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

function riseDbOf({ amplitude, dbm }: Signal): number {
  return Math.max(0, dbmOf(amplitude) - Math.max(FAINT_DBM, dbm) - USUAL_RISE_DB)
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
        dbm: Number.NEGATIVE_INFINITY,
        recentDbm: dbm,
        fadeDb: 0,
        amplitude,
        recentAmplitude: amplitude,
        heardAtMs: atMs,
        intervalMs: undefined,
        round: this.#round,
        isFresh: true,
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
    signal.isFresh = true
    if (signal.round === this.#round) this.#round += 1
    signal.round = this.#round
  }

  forget(receiver: string): void {
    this.#signals.delete(receiver)
  }

  /** Loudest first. `gapS` is the time since they were last taken. */
  levels(nowMs: number, gapS = 0): Level[] {
    const levels: Level[] = []
    const slowness = Math.max(0, Math.min(1, gapS / QUICK_GAP_S - 1))
    const keptShare = slowness * SLOW_KEPT_SHARE * Math.exp(-gapS / SLOW_MEMORY_S)
    const fresh = slowness > 0 ? [...this.#signals.values()].filter(({ isFresh }) => isFresh) : []
    const [loudest] = fresh.sort((a, b) => b.amplitude - a.amplitude)
    // A wearer who has come much nearer to one radio has left the others, whether or not they say so.
    const leftDb = loudest ? slowness * riseDbOf(loudest) : 0
    for (const signal of this.#signals.values()) {
      const fadeDb = this.#fadeDb(signal, nowMs)
      const beforeDbm = signal.dbm - (signal === loudest ? 0 : leftDb)
      signal.dbm = signal.isFresh
        ? dbmOf(keptShare * amplitudeOf(beforeDbm) + (1 - keptShare) * signal.amplitude) - fadeDb
        : beforeDbm - Math.max(fadeDb - signal.fadeDb, slowness * SLOW_MISS_DB)
      // Radios that report in turn, each in its own time, have missed nothing.
      const hasMissed = !signal.isFresh && slowness === 1 && fresh.length > 1
      signal.recentDbm = hasMissed ? undefined : dbmOf(signal.recentAmplitude) - fadeDb
      signal.fadeDb = fadeDb
      signal.isFresh = false
      if (signal.fadeDb >= FORGET_AT_FADE_DB) this.#signals.delete(signal.receiver)
      else levels.push(signal)
    }
    levels.sort((a, b) => b.dbm - a.dbm)
    return levels.length > MAX_LEVELS ? levels.slice(0, MAX_LEVELS) : levels
  }

  #forgetWeakest(): void {
    const rankDbm = ({ amplitude, fadeDb }: Signal): number => dbmOf(amplitude) - fadeDb
    this.forget([...this.#signals.values()].reduce((a, b) => (rankDbm(b) < rankDbm(a) ? b : a)).receiver)
  }

  #fadeDb(signal: Signal, nowMs: number): number {
    const missedIntervals = (nowMs - signal.heardAtMs) / Math.max(MIN_INTERVAL_MS, signal.intervalMs ?? 0)
    return Math.min(
      Math.max(0, missedIntervals - GRACE_INTERVALS) * FADE_DB_AN_INTERVAL,
      (this.#round - signal.round) * MAX_FADE_DB_A_ROUND,
    )
  }
}
