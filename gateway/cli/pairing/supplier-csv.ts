import { normaliseAddress } from '../../../device-profiles/address.ts'
import { ConfigError } from '../../config/config-error.ts'
import type { PairingRequest } from '../../devices/pairing/pairing-plan.ts'
import type { CsvRow } from '../csv/csv-row.ts'
import { readCsv } from '../csv/read-csv.ts'

/** Each column's other headings, the most telling first. */
const ALIASES = {
  address: [
    'mac',
    'mac address',
    'mac addr',
    'mac id',
    'ble mac',
    'ble mac address',
    'ble address',
    'bluetooth address',
    'bluetooth mac',
    'bt address',
    'bt mac',
    'bd addr',
    'device mac',
    'device address',
    'beacon mac',
    'tag mac',
    'addr',
  ],
  name: ['device name', 'device', 'device id', 'asset tag', 'asset id', 'beacon name', 'tag name'],
  serial: ['serial number', 'serial no', 'serial no.', 'sn', 's/n'],
  label: ['display name', 'friendly name', 'description'],
  key: ['bind key', 'encryption key', 'aes key', 'beacon key', 'device key'],
  irk: ['identity resolving key'],
  ibeacon: [],
  uuid: ['ibeacon uuid', 'proximity uuid', 'beacon uuid'],
  major: ['ibeacon major', 'major id'],
  minor: ['ibeacon minor', 'minor id'],
  topic: ['mqtt topic'],
  profile: [],
  quantity: [],
  place: ['room', 'location'],
  carriedBy: ['carrier', 'worn by', 'assigned to'],
  silentAfter: [],
} as const

type Column = keyof typeof ALIASES

const AS_WRITTEN = ['label', 'ibeacon', 'topic', 'profile', 'quantity', 'place', 'carriedBy', 'silentAfter'] as const
/** `1.23457E+11`, `123456789012.00` and `123,456,789,012`. */
const NUMBER = /^\d([.,]\d+)?e\+\d+$|^\d+[.,]0+$|^\d{1,3}([.,' \u00a0]\d{3})+([.,]0+)?$/i
const FORMAT_AS_TEXT = "Import the supplier's file again with this column as text."

interface SupplierRow extends PairingRequest {
  line: number
}

/** A row with no name is called by `prefix` and its serial number or the end of its identity. Throws `ConfigError`. */
export function readSupplierCsv(file: string, prefix: string): SupplierRow[] {
  const columns = {
    required: [],
    anyOf: ['address', 'ibeacon', 'uuid', 'irk', 'topic'] as const,
    optional: Object.keys(ALIASES) as Column[],
    aliases: ALIASES,
  }
  const rows = readCsv(file, columns, (row): SupplierRow => {
    const settings: Record<string, string | undefined> = {
      ...Object.fromEntries(AS_WRITTEN.map((column) => [column, row.optionalText(column)])),
      address: readAddress(row),
      key: readKey(row, 'key'),
      irk: readKey(row, 'irk'),
    }
    // Beacons often leave the factory with one identity, so an address is the better guide.
    if (!settings.address && row.optionalText('uuid')) {
      settings.ibeacon ??= `${row.text('uuid')}/${row.number('major')}/${row.number('minor')}`
    }
    // In a list of BLE devices, that heading means something else.
    if (!settings.topic) settings.profile = settings.quantity = undefined
    const { address, ibeacon, irk, topic } = settings
    if (!(address ?? ibeacon ?? irk ?? topic)) row.refuse('the row has no address, iBeacon identity, IRK or topic.')
    const ending =
      row.optionalText('serial') ?? address?.replaceAll(':', '').slice(6) ?? ibeacon?.split('/').slice(1).join('-')
    return {
      line: row.line,
      name: row.optionalText('name') ?? (ending ? `${prefix}-${ending}` : row.text('name')),
      settings,
    }
  })
  if (rows.length === 0) throw new ConfigError(`${file}: there is no device under the header.`)
  return rows
}

function readAddress(row: CsvRow<Column>): string | undefined {
  const written = row.optionalText('address')?.replace(/^'/, '')
  const address = written && normaliseAddress(written)
  if (!written || address) return address
  if (NUMBER.test(written) || /^\d{1,11}$/.test(written)) {
    row.refuseValue('address', `was turned into a number by a spreadsheet, so digits may be lost. ${FORMAT_AS_TEXT}`)
  }
  return written
}

function readKey(row: CsvRow<Column>, column: 'key' | 'irk'): string | undefined {
  const written = row.optionalText(column)?.replace(/^'/, '')
  if (written && NUMBER.test(written)) {
    row.refuse(`the ${column} was turned into a number by a spreadsheet. ${FORMAT_AS_TEXT}`)
  }
  return written
}
