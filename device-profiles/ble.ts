import { type DataField, splitAdvertisement } from './advertising-fields.ts'
import type { Advertisement, BleProfile } from './ble-profile.ts'
import { bthome } from './bthome.ts'
import { eddystoneTlm, eddystoneUid, eddystoneUrl } from './eddystone.ts'
import { Frame } from './frame.ts'
import { ibeacon } from './ibeacon.ts'
import { type Decoded, DecodeError, toQuantities } from './reading.ts'
import { ruuviRawV1, ruuviRawV2, ruuviUrl } from './ruuvi.ts'

export const bleProfiles: readonly BleProfile[] = [
  bthome,
  eddystoneTlm,
  eddystoneUid,
  eddystoneUrl,
  ibeacon,
  ruuviRawV1,
  ruuviRawV2,
  ruuviUrl,
]

const sensorsFirst = bleProfiles.toSorted((a, b) => Number(a.kind === 'beacon') - Number(b.kind === 'beacon'))

/** Gives `undefined` when no profile recognises the advertisement. Throws `DecodeError` when it is malformed. */
export function decodeAdvertisement(advertisement: Advertisement): Decoded | undefined {
  const { dataFields, flaw } = splitAdvertisement(advertisement.data)
  for (const profile of sensorsFirst) {
    const field = dataFields.find((candidate) => matches(profile, candidate))
    if (field) return read(profile, new Frame(field.bytes), advertisement)
  }
  if (flaw) throw flaw
  return undefined
}

function matches({ match }: BleProfile, field: DataField): boolean {
  const sameSource =
    'service' in match
      ? 'service' in field && field.service === match.service
      : 'manufacturer' in field && field.manufacturer === match.manufacturer
  return sameSource && (match.pattern?.test(Buffer.from(field.bytes).toString('hex')) ?? true)
}

function read(profile: BleProfile, frame: Frame, advertisement: Advertisement): Decoded {
  try {
    frame.require(profile.match.minBytes ?? 0)
    return { profile: profile.name, quantities: toQuantities(profile.read(frame, advertisement)) }
  } catch (error) {
    throw error instanceof DecodeError ? new DecodeError(`${profile.name}: ${error.message}`) : error
  }
}
