import { dilutedErrorM, measuredErrorM } from './accuracy.ts'
import type { Fix } from './fix.ts'
import { type Position, readDayMs, readFigure, readPosition, readTimeOfDay, type TimeOfDay } from './nmea-fields.ts'

const METRES_A_SECOND_PER_KNOT = 1852 / 3600

export type Figures = Omit<Fix, 'time' | 'lat' | 'lon'>

/** What one sentence says. */
export interface Report {
  time: TimeOfDay | undefined
  dayMs?: number | undefined
  /** Absent while the receiver has no fix. */
  position?: Position | undefined
  figures?: Figures
  /** Metres. A measured error is the receiver's own statistic; any other comes from the satellites' geometry. */
  error?: { metres: number | undefined; measured: boolean }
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
  GST: {
    minFields: 7,
    read: (fields) => ({
      time: readTimeOfDay(fields[0]),
      error: { metres: measuredErrorM(readFigure(fields[5]), readFigure(fields[6])), measured: true },
    }),
  },
  // Some receivers leave out the unused satellites' fields, and then the dilutions cannot be told apart.
  GSA: {
    minFields: 0,
    read: (fields) => ({ time: undefined, error: { metres: dilutedErrorM(readFigure(fields[15])), measured: false } }),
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
      accuracy: dilutedErrorM(readFigure(fields[7])),
      altitude: readFigure(fields[8]),
      satellites: readFigure(fields[6]),
    },
  }
}

function times(text: string | undefined, factor: number): number | undefined {
  const figure = readFigure(text)
  return figure === undefined ? undefined : Number((figure * factor).toFixed(3))
}
