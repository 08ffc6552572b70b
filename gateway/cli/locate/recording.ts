import { ConfigError } from '../../config/config-error.ts'
import { isMeasured } from '../../devices/decoding/sighting-payload.ts'
import { didYouMean } from '../../site/setting-schemas.ts'
import type { SiteDefinition } from '../../site/site-definition.ts'
import type { CsvRow } from '../csv/csv-row.ts'
import { readCsv } from '../csv/read-csv.ts'

/** What controllers report when they could not measure. */
const UNMEASURED_RSSI = 127
/** A longer silence is a mistyped time, and would print lines without end. */
const MAX_GAP_DAYS = 7

export interface RecordedSighting {
  line: number
  wallMs: number
  receiver: string
  device: string
  rssi: number
}

function fold(name: string): string {
  return name.normalize('NFKC').toLowerCase()
}

/** Gives the site's spelling of a name in any letter case, or `undefined`. */
export function spellingIn(names: readonly string[]): (written: string) => string | undefined {
  const exact = new Set(names)
  const folded = new Map<string, string | undefined>()
  for (const name of names) folded.set(fold(name), folded.has(fold(name)) ? undefined : name)
  return (written) => (exact.has(written) ? written : folded.get(fold(written)))
}

export function readRssi(row: Pick<CsvRow<'rssi'>, 'number' | 'refuseValue'>): number {
  const rssi = row.number('rssi', 'dBm')
  if (!isMeasured(rssi) && rssi !== UNMEASURED_RSSI) row.refuseValue('rssi', 'is not from -127 to 20 dBm.')
  return rssi
}

/** Reads the `receiver` of each row. One that the site lacks is warned of once. */
export function receiverReader(
  file: string,
  receivers: string[],
): (row: Pick<CsvRow<'receiver'>, 'text' | 'line'>) => string {
  const spell = spellingIn(receivers)
  const warned = new Set<string>()
  return (row) => {
    const written = row.text('receiver')
    const known = spell(written)
    if (known === undefined && !warned.has(written)) {
      warned.add(written)
      const problem = `the site has no receiver ${JSON.stringify(written)}, so its rows locate nothing.`
      console.error(`${file}:${row.line}: ${problem}${didYouMean(written, receivers)}`)
    }
    return known ?? written
  }
}

/** In an order that does not depend on the file's. Throws `ConfigError`. */
export function readRecording(file: string, site: SiteDefinition): RecordedSighting[] {
  const readReceiver = receiverReader(file, Object.keys(site.receivers))
  const spellDevice = spellingIn(Object.keys(site.devices))
  const sightings = readCsv(file, { required: ['time', 'receiver', 'device', 'rssi'] }, (row) => ({
    line: row.line,
    wallMs: row.timeMs('time'),
    receiver: readReceiver(row),
    device: row.text('device'),
    rssi: readRssi(row),
  }))
  sightings.sort(
    (a, b) =>
      a.wallMs - b.wallMs || b.rssi - a.rssi || Number(a.receiver > b.receiver) - Number(a.receiver < b.receiver),
  )
  // A device that the site does not list keeps its earliest spelling.
  const spellings = new Map<string, string>()
  for (const sighting of sightings) {
    const key = fold(sighting.device)
    if (!spellings.has(key)) spellings.set(key, sighting.device)
    sighting.device = spellDevice(sighting.device) ?? (spellings.get(key) as string)
  }
  for (const [index, { line, wallMs }] of sightings.entries()) {
    const before = sightings[index - 1]
    if (!before || wallMs - before.wallMs <= MAX_GAP_DAYS * 86_400_000) continue
    const problem = `the time is over ${MAX_GAP_DAYS} days after the one before it, on line ${before.line}.`
    throw new ConfigError(`${file}:${line}: ${problem} Correct one of them, or split the recording.`)
  }
  return sightings
}
