import type { BleProfile } from './ble-profile.ts'
import { bthomeObjects } from './bthome-objects.ts'
import { Frame } from './frame.ts'
import { DecodeError, type RawQuantities } from './reading.ts'

const ENCRYPTED = 0x01

export const bthome: BleProfile = {
  name: 'bthome',
  kind: 'sensor',
  match: { service: 0xfcd2, minBytes: 1 },
  read(frame) {
    const deviceInformation = frame.uint8(0)
    const version = deviceInformation >> 5
    if (version !== 2) throw new DecodeError(`the frame is version ${version}, and only version 2 is supported`)
    if (deviceInformation & ENCRYPTED) {
      throw new DecodeError('the frame is encrypted, which is not supported; turn encryption off on the device')
    }
    return readObjects(new Frame(frame.bytes(1)))
  },
  examples: [
    { data: '0e16d2fc4000070150026608039411', reading: { battery: 80, temperature: 21.5, humidity: 45 } },
    { data: '0716d2fc404547ff', reading: { temperature: -18.5 } },
    { data: '0816d2fc4057d858f6', reading: { temperature: -40, temperature2: -3.5 } },
    { data: '0a16d2fc441a0120002101', reading: { open: true, leak: false, motion: true } },
    // Power, a button and text are stepped over.
    { data: '1016d2fc400b1027003a015302686957fb', reading: { temperature: -5 } },
  ],
}

function readObjects(objects: Frame): RawQuantities {
  const quantities: RawQuantities = {}
  let at = 0
  while (at < objects.length) {
    const id = `0x${objects.hex(at, 1)}`
    const object = bthomeObjects[objects.uint8(at)]
    if (!object) {
      // Devices send ids in rising order, so that an older receiver can keep what comes before a new one.
      if (Object.keys(quantities).length > 0) break
      throw new DecodeError(`object ${id} is unknown, so nothing after it can be read`)
    }
    const rest = objects.bytes(at + 1)
    const sizeBytes = typeof object.size === 'number' ? object.size : object.size(rest[0] ?? 0)
    if (rest.length < sizeBytes) {
      throw new DecodeError(`object ${id} is cut short: it has ${rest.length} of its ${sizeBytes} bytes`)
    }
    if (object.quantity) quantities[freeName(object.quantity.name, quantities)] = object.quantity.read(new Frame(rest))
    at += 1 + sizeBytes
  }
  return quantities
}

/** A device with several probes repeats an object: `temperature`, `temperature2`, and so on. */
function freeName(name: string, taken: RawQuantities): string {
  let candidate = name
  for (let ordinal = 2; candidate in taken; ordinal++) candidate = `${name}${ordinal}`
  return candidate
}
