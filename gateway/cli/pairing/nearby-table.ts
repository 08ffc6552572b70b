import type { Quantities } from '../../../device-profiles/reading.ts'
import { printable } from '../../base/printable.ts'
import type { NearbyDevice } from '../../devices/pairing/nearby-devices.ts'
import { textTable } from '../text-table.ts'

const BAR_CELLS = 6
const FAINT_DBM = -100
const DB_PER_CELL = 10
const MAX_NAME_LENGTH = 20
const SILENT_MS = 5000

export function describeValues(values: Quantities): string {
  return printable(
    Object.entries(values)
      .map(([name, value]) => `${name} ${value}`)
      .join(', '),
  )
}

export function identityOf({ identity, address }: NearbyDevice): string {
  return identity.ibeacon ?? address
}

/** The heading, and a line for each device. */
export function nearbyLines(devices: readonly NearbyDevice[]): string[] {
  return textTable(['SIGNAL', 'RADIO', 'DEVICE', 'SAYS'], devices.map(cells)).split('\n')
}

function cells(device: NearbyDevice): string[] {
  const { rssi, name, pairedAs, silentMs } = device
  const filled = Math.max(0, Math.min(BAR_CELLS, Math.round((rssi - FAINT_DBM) / DB_PER_CELL)))
  const notes = [
    pairedAs !== undefined && `paired as ${pairedAs}`,
    device.pressed && 'PRESSED',
    device.needsKey && pairedAs === undefined && 'needs a key',
    silentMs > SILENT_MS && `silent ${Math.round(silentMs / 1000)} s`,
    name && `"${name.slice(0, MAX_NAME_LENGTH)}"`,
    describeValues(device.values) || device.profile,
  ]
  return [
    `${'#'.repeat(filled).padEnd(BAR_CELLS, '.')} ${Math.round(rssi)}`,
    device.receiver.slice(0, MAX_NAME_LENGTH),
    // The end tells a box of beacons apart, and a whole UUID would fill the line.
    identityOf(device).replace(/^(\w{8})-[^/]+/, '$1…'),
    notes.filter(Boolean).join(', '),
  ].map(printable)
}
