import { normaliseAddress } from '../../device-profiles/address.ts'
import { PlaceError } from '../places/place-error.ts'
import { parseIbeacon } from '../site/device-definition.ts'
import { isMeasured } from './decoding/sighting-payload.ts'
import type { PairedDevices } from './paired-devices.ts'

const HYSTERESIS_DB = 4
const EXPECTED = '"beacons" must be a list of {"address" or "ibeacon", "rssi"}'

/**
 * The place of the fixed beacon that a handset hears best, with a bias for where it is `now`. Beacons that the site
 * lacks do not count. Throws `PlaceError` if the list is malformed.
 */
export function placeAmongBeacons(beacons: unknown, paired: PairedDevices, now?: string): string | undefined {
  if (!Array.isArray(beacons)) throw new PlaceError(EXPECTED)
  let best: { place?: string; db: number } = { db: Number.NEGATIVE_INFINITY }
  for (const [index, beacon] of beacons.entries()) {
    const { address: writtenAddress, ibeacon: writtenIbeacon, rssi } = Object(beacon)
    const address = typeof writtenAddress === 'string' ? normaliseAddress(writtenAddress) : undefined
    const ibeacon = typeof writtenIbeacon === 'string' ? parseIbeacon(writtenIbeacon) : undefined
    if (!(address || ibeacon) || typeof rssi !== 'number') throw new PlaceError(`${EXPECTED}; item ${index + 1} is not`)
    const device = paired.find('address', address ?? '') ?? paired.find('ibeacon', ibeacon ?? '')
    const place = device?.definition.place
    // An iPhone gives 0 for a beacon that it has stopped hearing.
    if (place === undefined || rssi === 0 || !isMeasured(rssi)) continue
    const db = rssi + (place === now ? HYSTERESIS_DB : 0)
    if (db > best.db) best = { place, db }
  }
  return best.place
}
