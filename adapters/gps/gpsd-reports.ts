import { Accuracy, dilutedErrorM, measuredErrorM } from './accuracy.ts'
import type { Fix } from './fix.ts'
import type { NmeaEvents } from './nmea-decoder.ts'

/** Several times the longest list of satellites. */
const MAX_LINE_CHARS = 65_536
const MODE_2D = 2
/** Fixes of other receivers, with none from the one being followed, before the next is followed instead. */
const FIXES_BEFORE_SWITCHING = 10

type Report = Record<string, unknown>

const figure = (value: unknown): number | undefined => (Number.isFinite(value) ? (value as number) : undefined)

/** gpsd's JSON lines in, in pieces of any size; the fixes of one of its receivers out. */
export class GpsdReports {
  readonly #output: NmeaEvents
  readonly #onReport: (kind: unknown) => void
  readonly #accuracy = new Accuracy()
  #unread = ''
  #line = 0
  #receiver: unknown
  #othersFixes = 0
  #last: Fix | undefined

  constructor(output: NmeaEvents, onReport: (kind: unknown) => void) {
    this.#output = output
    this.#onReport = onReport
  }

  push(chunk: string): void {
    const lines = (this.#unread + chunk).split('\n')
    this.#unread = (lines.pop() as string).slice(0, MAX_LINE_CHARS)
    for (const line of lines) {
      this.#line += 1
      const report = parse(line)
      if (report) this.#take(report)
      else this.#output.onMalformed('it is not a JSON report', this.#line)
    }
  }

  #take(report: Report): void {
    this.#onReport(report.class)
    if (report.class === 'TPV') this.#takePosition(report)
    if (this.#receiver !== undefined && report.device !== this.#receiver) return
    if (report.class === 'GST') this.#accuracy.note('measured', measuredErrorM(figure(report.lat), figure(report.lon)))
    if (report.class === 'SKY' && 'hdop' in report) this.#accuracy.note('diluted', dilutedErrorM(figure(report.hdop)))
  }

  #takePosition(report: Report): void {
    const [mode = 0, lat, lon] = [report.mode, report.lat, report.lon].map(figure)
    if (mode < MODE_2D || lat === undefined || lon === undefined || (lat === 0 && lon === 0)) return
    if (Math.abs(lat) > 90 || Math.abs(lon) > 180) {
      this.#output.onMalformed(`${lat}, ${lon} is not a position`, this.#line)
      return
    }
    const time = typeof report.time === 'string' ? report.time : null
    if (!this.#follows(report.device)) return
    // gpsd may report one moment again as more of its sentences arrive.
    if (time !== null && time === this.#last?.time && lat === this.#last.lat && lon === this.#last.lon) return
    const figures = {
      accuracy: this.#accuracy.ofNextFix() ?? (figure(report.eph) || undefined),
      speed: figure(report.speed),
      course: figure(report.track),
      altitude: figure(report.altMSL ?? report.alt),
    }
    const known = Object.entries(figures).filter(([, value]) => value !== undefined)
    this.#last = { time, lat, lon, ...Object.fromEntries(known) }
    this.#output.onFix(this.#last)
  }

  #follows(receiver: unknown): boolean {
    this.#receiver ??= receiver
    if (receiver !== this.#receiver && ++this.#othersFixes < FIXES_BEFORE_SWITCHING) return false
    this.#receiver = receiver
    this.#othersFixes = 0
    return true
  }
}

function parse(line: string): Report | undefined {
  try {
    const report = Object(JSON.parse(line))
    return 'class' in report ? report : undefined
  } catch {
    return undefined
  }
}
