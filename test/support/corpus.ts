import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

/** A path within the folder of real recordings, which is not part of the repository. */
export function corpusPath(...parts) {
  const folder = process.env.WAYPOST_CORPUS
  if (!folder) throw new Error('Set WAYPOST_CORPUS to the folder of real recordings that holds ble/ and gps/.')
  return join(folder, ...parts)
}

export function parseJsonLines(text) {
  return text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line))
}

/** Each is `{ address, rssi, data, key?, family, expect }`. */
export function corpusAdvertisements() {
  return parseJsonLines(readFileSync(corpusPath('ble', 'advertisements.jsonl'), 'utf8'))
}

/** Each is `{ name, path, fixes }`, where `fixes` are those that gpsd made of the log. */
export function corpusGpsLogs() {
  const names = readdirSync(corpusPath('gps')).flatMap((file) => file.match(/^(.*)\.nmea$/)?.[1] ?? [])
  return names.map((name) => ({
    name,
    path: corpusPath('gps', `${name}.nmea`),
    fixes: parseJsonLines(readFileSync(corpusPath('gps', `${name}.fixes.jsonl`), 'utf8')),
  }))
}

/** The corpus gives numbers to within 0.06, and may leave out some of a reading's quantities. */
export function mismatches(reading, expected) {
  const agrees = (actual, value) => (typeof value === 'number' ? Math.abs(actual - value) <= 0.06 : actual === value)
  return Object.entries(expected)
    .filter(([name, value]) => !agrees(reading[name], value))
    .map(([name, value]) => `${name} is ${reading[name]}, not ${value}`)
}

export function metresApart(a, b) {
  const metresPerDegree = 111_320
  return metresPerDegree * Math.hypot(a.lat - b.lat, (a.lon - b.lon) * Math.cos((a.lat * Math.PI) / 180))
}
