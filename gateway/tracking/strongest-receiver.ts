const SMOOTHING_MS = 1500
/** Limits on one sighting's share of the average: a burst still counts, and a slow tag is still smoothed. */
const MIN_WEIGHT = 0.1
const MAX_WEIGHT = 0.5
const HYSTERESIS_DB = 4

/** A receiver fades once it has missed this many of its usual intervals. */
const GRACE_INTERVALS = 3
const MIN_INTERVAL_MS = 400
const FADE_DB_AN_INTERVAL = 3
/** Silence counts against a receiver only as far as others go on hearing the device. */
const MAX_FADE_DB_A_ROUND = 6
const FORGET_AT_FADE_DB = 60
const MAX_RECEIVERS = 32

interface Signal {
  place: string
  smoothedDb: number
  heardAtMs: number
  /** How often this receiver usually hears the device. */
  intervalMs: number | undefined
  round: number
}

/** Puts one device in the place of the receiver that hears it best. */
export class StrongestReceiver {
  readonly #signals = new Map<string, Signal>()
  /** Roughly, the number of advertisements so far: a round ends when a receiver reports for a second time. */
  #round = 0
  #place: string | undefined

  constructor(lastKnownPlace?: string) {
    this.#place = lastKnownPlace
  }

  get place(): string | undefined {
    return this.#place
  }

  sight(receiver: string, place: string, rssi: number, nowMs: number): void {
    const known = this.#signals.get(receiver)
    if (known) this.#smooth(known, rssi, nowMs)
    else
      this.#signals.set(receiver, {
        place,
        smoothedDb: rssi,
        heardAtMs: nowMs,
        intervalMs: undefined,
        round: this.#round,
      })
    this.#choose(nowMs, !known)
  }

  forget(receiver: string): void {
    this.#signals.delete(receiver)
  }

  #smooth(signal: Signal, rssi: number, nowMs: number): void {
    const gapMs = nowMs - signal.heardAtMs
    const weight = Math.min(MAX_WEIGHT, Math.max(MIN_WEIGHT, 1 - Math.exp(-gapMs / SMOOTHING_MS)))
    signal.smoothedDb += weight * (rssi - signal.smoothedDb)
    signal.intervalMs = 0.75 * (signal.intervalMs ?? gapMs) + 0.25 * gapMs
    signal.heardAtMs = nowMs
    if (signal.round === this.#round) this.#round += 1
    signal.round = this.#round
  }

  #choose(nowMs: number, newReceiver: boolean): void {
    let best = { place: this.#place, db: Number.NEGATIVE_INFINITY }
    let weakest = { receiver: '', db: Number.POSITIVE_INFINITY }
    let hereDb = Number.NEGATIVE_INFINITY
    for (const [receiver, signal] of this.#signals) {
      const fadeDb = this.#fadeDb(signal, nowMs)
      const db = signal.smoothedDb - fadeDb
      if (db > best.db) best = { place: signal.place, db }
      if (db < weakest.db) weakest = { receiver, db }
      if (signal.place === this.#place) hereDb = Math.max(hereDb, db)
      if (fadeDb >= FORGET_AT_FADE_DB) this.#signals.delete(receiver)
    }
    if (this.#signals.size > MAX_RECEIVERS) this.#signals.delete(weakest.receiver)

    // After a restart, the remembered place's own receiver may be the next to report this same advertisement.
    const awaitingOwnReceiver = this.#place !== undefined && hereDb === Number.NEGATIVE_INFINITY && newReceiver
    if (!awaitingOwnReceiver && best.db > hereDb + HYSTERESIS_DB) this.#place = best.place
  }

  #fadeDb(signal: Signal, nowMs: number): number {
    const missedIntervals = (nowMs - signal.heardAtMs) / Math.max(MIN_INTERVAL_MS, signal.intervalMs ?? 0)
    const missedRounds = Math.max(1, this.#round - signal.round)
    return Math.min(
      Math.max(0, missedIntervals - GRACE_INTERVALS) * FADE_DB_AN_INTERVAL,
      missedRounds * MAX_FADE_DB_A_ROUND,
    )
  }
}
