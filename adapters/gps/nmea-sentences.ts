import type { Fix } from './fix.ts'
import { type Position, readDayMs, readFigure, readPosition, readTimeOfDay, type TimeOfDay } from './nmea-fields.ts'

const METRES_A_SECOND_PER_KNOT = 1852 / 3600
/** The usual ranging error of an unaided receiver. Times the dilution of precision, it estimates the accuracy. */
const RANGE_ERROR_M = 5

export type Figures = Omit<Fix, 'time' | 'lat' | 'lon'>

/** What one sentence says. */
export interface Report {
  time: TimeOfDay | undefined
  dayMs?: number | undefined
  /** Absent while the receiver has no fix. */
  position?: Position | undefined
  figures?: Figures
}

export interface SentenceFormat {
  /** Later versions of the standard add fields at the end, so more are welcome. */
  minFields: number
  /** It tells the time, which may run ahead of the fix being reported. */
  clockOnly?: true
  read(fields: string[]): Report
}

const FORMATS: Record<string, SentenceFormat> = {
  RMC: {
    minFields: 9,
    read: (fields) => ({
      time: readTimeOfDay(fields[0]),
      dayMs: readDayMs(...(fields[8]?.match(/^(..)(..)(..)$/)?.slice(1) ?? [])),
      position: fields[1] === 'A' && fields[11] !== 'N' ? readPosition(fields.slice(2)) : undefined,
      figures: { speed: times(fields[6], METRES_A_SECOND_PER_KNOT), course: readFigure(fields[7]) },
    }),
  },
  GGA: { minFields: 9, read: (fields) => readFixData(fields, /^[1-9]/) },
  // One letter for each constellation, N where it has no fix.
  GNS: { minFields: 9, read: (fields) => readFixData(fields, /[^N]/) },
  GLL: {
    minFields: 4,
    read: (fields) => ({
      time: readTimeOfDay(fields[4]),
      position: (fields[5] ?? 'A') === 'A' && fields[6] !== 'N' ? readPosition(fields) : undefined,
    }),
  },
  ZDA: {
    minFields: 4,
    clockOnly: true,
    read: (fields) => ({ time: readTimeOfDay(fields[0]), dayMs: readDayMs(fields[1], fields[2], fields[3]) }),
  },
}

/** Any talker will do, except P, which begins a maker's own sentences: Garmin's `PGRMC` is no RMC. */
export function formatOf(address: string): SentenceFormat | undefined {
  return address.length === 5 && !address.startsWith('P') ? FORMATS[address.slice(2)] : undefined
}

function readFixData(fields: string[], validQuality: RegExp): Report {
  return {
    time: readTimeOfDay(fields[0]),
    position: validQuality.test(fields[5] ?? '') ? readPosition(fields.slice(1)) : undefined,
    figures: {
      // A dilution of zero means that it is not known.
      accuracy: times(fields[7], RANGE_ERROR_M) || undefined,
      altitude: readFigure(fields[8]),
      satellites: readFigure(fields[6]),
    },
  }
}

function times(text: string | undefined, factor: number): number | undefined {
  const figure = readFigure(text)
  return figure === undefined ? undefined : Number((figure * factor).toFixed(3))
}
