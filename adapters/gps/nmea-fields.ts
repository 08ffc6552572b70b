/** A sentence whose fields make no sense. The message names the field. */
export class MalformedSentence extends Error {}

export interface TimeOfDay {
  ms: number
  /** False when the sentence gives whole seconds only. */
  hasFraction: boolean
}

export interface Position {
  lat: number
  lon: number
  /** How long the latitude's text is: one receiver's sentences may differ in precision. */
  digits: number
}

/** Two-digit years run from 1980, when GPS time began. */
const FIRST_YEAR = 1980

export function readTimeOfDay(text = ''): TimeOfDay | undefined {
  if (text === '') return undefined
  const [, hours, minutes, seconds] = /^([01]\d|2[0-3])([0-5]\d)((?:[0-5]\d|60)(?:\.\d*)?)$/.exec(text) ?? []
  if (seconds === undefined) throw new MalformedSentence(`"${text}" is not a time of day`)
  const ms = Math.round(((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1000)
  return { ms, hasFraction: text.includes('.') }
}

/** The start of the day. A receiver that does not know the date yet sends blanks or zeros. */
export function readDayMs(day = '', month = '', year = ''): number | undefined {
  if (!/^\d\d?,\d\d?,(\d\d){1,2}$/.test(`${day},${month},${year}`)) return undefined
  const fullYear = year.length === 4 ? Number(year) : FIRST_YEAR + ((Number(year) + 2000 - FIRST_YEAR) % 100)
  const date = new Date(Date.UTC(fullYear, Number(month) - 1, Number(day)))
  return date.getUTCFullYear() === fullYear && date.getUTCMonth() === Number(month) - 1 ? date.getTime() : undefined
}

/** Reads four fields: latitude, N or S, longitude, E or W. */
export function readPosition([lat = '', northSouth = '', lon = '', eastWest = '']: string[]): Position | undefined {
  if (lat === '' && lon === '') return undefined
  const position = {
    lat: readAngle(lat, northSouth, { name: 'latitude', limit: 90, positive: 'N', negative: 'S' }),
    lon: readAngle(lon, eastWest, { name: 'longitude', limit: 180, positive: 'E', negative: 'W' }),
    digits: lat.length,
  }
  // Exactly 0, 0 is how some receivers spell "nowhere".
  return position.lat === 0 && position.lon === 0 ? undefined : position
}

/** For figures that a fix can do without, so a bad one is left out. */
export function readFigure(text = ''): number | undefined {
  return /^[+-]?(\d{1,9}\.?\d*|\.\d+)$/.test(text) ? Number(text) : undefined
}

interface Axis {
  name: string
  limit: number
  positive: string
  negative: string
}

function readAngle(text: string, hemisphere: string, { name, limit, positive, negative }: Axis): number {
  const minutes = Number(text) % 100
  const degrees = Math.trunc(Number(text) / 100) + minutes / 60
  const wellFormed = /^\d+(\.\d*)?$/.test(text) && (hemisphere === positive || hemisphere === negative)
  // Exactly 60 minutes comes from receivers that round up without carrying.
  if (!wellFormed || !(minutes <= 60 && degrees <= limit)) {
    throw new MalformedSentence(`"${text},${hemisphere}" is not a ${name}`)
  }
  return hemisphere === negative ? -degrees : degrees
}
