import type { BleProfile } from './ble-profile.ts'
import { EDDYSTONE_SERVICE } from './eddystone.ts'
import { Frame, scaled } from './frame.ts'
import type { RawQuantities } from './reading.ts'

const RUUVI = 0x0499
const PRESSURE = { scale: 0.01, offset: 500 }
const URL_HOST = Buffer.from('ruu.vi/#')
const URL_DATA_AT = 3 + URL_HOST.length

/** Formats 2 and 4: the values in base64, in an Eddystone URL. */
export const ruuviUrl: BleProfile = {
  name: 'ruuvi',
  kind: 'sensor',
  match: {
    service: EDDYSTONE_SERVICE,
    pattern: new RegExp(`^10..0[23]${URL_HOST.toString('hex')}`),
    minBytes: URL_DATA_AT + 8,
  },
  read: (frame) => readWeather(new Frame(Buffer.from(frame.bytes(URL_DATA_AT, 8).toString('latin1'), 'base64url'))),
  examples: [
    {
      data: '0303aafe1716aafe10ec037275752e76692f2342467153414d4e5151',
      reading: { humidity: 45, temperature: -18, pressure: 1000 },
    },
    {
      data: '0303aafe1616aafe10ec037275752e76692f23416c4556414d6a49',
      reading: { humidity: 40.5, temperature: 21, pressure: 1014 },
    },
  ],
}

/** Format 3. */
export const ruuviRawV1: BleProfile = {
  name: 'ruuvi',
  kind: 'sensor',
  match: { manufacturer: RUUVI, pattern: /^03/, minBytes: 14 },
  read: (frame) => ({ ...readWeather(frame), voltage: frame.uint16be(12, { scale: 0.001 }) }),
  examples: [
    {
      data: '11ff990403511519c8c80000000003e80bb8',
      reading: { humidity: 40.5, temperature: 21.25, pressure: 1014, voltage: 3 },
    },
    {
      data: '11ff9904035a8032c3500000000003e80b54',
      reading: { humidity: 45, temperature: -0.5, pressure: 1000, voltage: 2.9 },
    },
  ],
}

/** Format 5. */
export const ruuviRawV2: BleProfile = {
  name: 'ruuvi',
  kind: 'sensor',
  match: { manufacturer: RUUVI, pattern: /^05/, minBytes: 24 },
  read: (frame) => ({
    temperature: frame.int16be(1, { scale: 0.005, unavailable: -0x8000 }),
    humidity: frame.uint16be(3, { scale: 0.0025, unavailable: 0xffff }),
    pressure: frame.uint16be(5, { ...PRESSURE, unavailable: 0xffff }),
    voltage: scaled(frame.uint16be(13) >> 5, { scale: 0.001, offset: 1.6, unavailable: 0x7ff }),
  }),
  examples: [
    {
      data: '1bff990405e0c04650c3500000000003e8af16000001c00000000001',
      reading: { temperature: -40, humidity: 45, pressure: 1000, voltage: 3 },
    },
    { data: '1bff9904051068ffffffff0000000003e8ffff000001c00000000001', reading: { temperature: 21 } },
  ],
}

/** Formats 2 to 4 begin alike. Their temperature is a sign bit and a magnitude, not two's complement. */
function readWeather(frame: Frame): RawQuantities {
  const degrees = frame.uint8(2)
  const magnitude = (degrees & 0x7f) + frame.uint8(3) / 100
  return {
    humidity: frame.uint8(1, { scale: 0.5 }),
    temperature: degrees & 0x80 ? -magnitude : magnitude,
    pressure: frame.uint16be(4, PRESSURE),
  }
}
