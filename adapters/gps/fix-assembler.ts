import { Accuracy } from './accuracy.ts'
import type { Fix } from './fix.ts'
import type { Position, TimeOfDay } from './nmea-fields.ts'
import type { Figures, Report } from './nmea-sentences.ts'

const DAY_MS = 86_400_000
/** One receiver's sentences may give the same moment to different numbers of decimals. */
const ROUNDING_MS = 10
/** Some receivers finish one moment after beginning the next. */
const MOMENTS_REMEMBERED = 3
/** Nine decimals of a degree are a tenth of a millimetre. */
const DEGREE_DECIMALS = 9

interface Moment {
  time: TimeOfDay | undefined
  dayMs?: number
  position?: Position
  /** The address of the sentence that gave the position. */
  source?: string
  figures: Figures
  finished: boolean
}

/** Merges the several sentences that a receiver sends about one moment into one fix. */
export class FixAssembler {
  readonly #onFix: (fix: Fix) => void
  readonly #accuracy = new Accuracy()
  /** Newest first. Only the first may be unfinished. */
  #moments: Moment[] = []
  /** The last full date and time known, which dates the sentences that carry only a time of day. */
  #referenceMs: number | undefined

  constructor(onFix: (fix: Fix) => void) {
    this.#onFix = onFix
  }

  add(address: string, report: Report): void {
    // The oldest GLL has no time. It stands alone only if the receiver sends nothing better.
    if (!report.time && this.#moments.some((moment) => moment.time && moment.position)) {
      if (!report.position) this.finishMoment()
      return
    }
    const moment = this.#moments.find((known) => belongsTo(known, address, report)) ?? this.#begin(report)
    this.setDate(report)
    if (report.time && (report.dayMs !== undefined || !moment.time?.hasFraction)) moment.time = report.time
    moment.dayMs ??= report.dayMs
    if (!report.position) return
    // A moment that ended without a position has not had its fix yet.
    if (!moment.position && moment === this.#moments[0]) moment.finished = false
    if (report.position.digits > (moment.position?.digits ?? 0)) {
      moment.position = report.position
      moment.source = address
    }
    const figures = Object.entries(report.figures ?? {}).filter(([, figure]) => figure !== undefined)
    moment.figures = { ...Object.fromEntries(figures), ...moment.figures }
  }

  setDate({ dayMs, time }: Report): void {
    if (dayMs !== undefined && time) this.#referenceMs = dayMs + time.ms
  }

  setError({ metres, measured }: NonNullable<Report['error']>): void {
    this.#accuracy.note(measured ? 'measured' : 'diluted', metres)
  }

  /** Gives the fix that is being put together, without waiting for the next moment to begin. */
  finishMoment(): void {
    const [moment] = this.#moments
    if (!moment || moment.finished) return
    moment.finished = true
    if (!moment.position) return
    const timeMs = this.#date(moment)
    this.#referenceMs = timeMs ?? this.#referenceMs
    const accuracy = this.#accuracy.ofNextFix(moment.figures.accuracy)
    this.#onFix({
      time: timeMs === undefined ? null : new Date(timeMs).toISOString(),
      lat: Number(moment.position.lat.toFixed(DEGREE_DECIMALS)),
      lon: Number(moment.position.lon.toFixed(DEGREE_DECIMALS)),
      ...moment.figures,
      ...(accuracy !== undefined && { accuracy }),
    })
  }

  #begin({ time }: Report): Moment {
    this.finishMoment()
    const moment = { time, figures: {}, finished: false }
    this.#moments = [moment, ...this.#moments].slice(0, MOMENTS_REMEMBERED)
    return moment
  }

  #date({ time, dayMs }: Moment): number | undefined {
    if (!time) return undefined
    if (dayMs !== undefined) return dayMs + time.ms
    if (this.#referenceMs === undefined) return undefined
    // The day that puts it nearest the reference, which carries the date across midnight.
    return Math.round((this.#referenceMs - time.ms) / DAY_MS) * DAY_MS + time.ms
  }
}

function belongsTo(moment: Moment, address: string, { time, dayMs, position }: Report): boolean {
  if (!time || !moment.time) return false
  if (dayMs !== undefined && moment.dayMs !== undefined && dayMs !== moment.dayMs) return false
  // A fast receiver that gives whole seconds only: the same sentence again, from somewhere else.
  const moved = position && (position.lat !== moment.position?.lat || position.lon !== moment.position.lon)
  if (moved && address === moment.source) return false
  return time.hasFraction && moment.time.hasFraction
    ? Math.abs(time.ms - moment.time.ms) < ROUNDING_MS
    : Math.trunc(time.ms / 1000) === Math.trunc(moment.time.ms / 1000)
}
