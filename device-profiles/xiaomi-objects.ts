import type { Frame } from './frame.ts'
import type { Press, RawQuantities } from './reading.ts'

type ReadObject = (value: Frame, product: number) => RawQuantities

const TENTHS = { scale: 0.1 }
const CGPR1 = 0x0a83
const CUBE = 0x04e1
const DIMMER = 0x03b6
const K9BB = 0x1c10
const K9B_SWITCHES = [0x1568, 0x1569, 0x0dfd]

const battery: ReadObject = (value) => ({ battery: value.uint8(0) })
const lowBattery: ReadObject = (value) => ({ lowBattery: value.uint8(0) !== 0 })
const leak: ReadObject = (value) => ({ leak: value.uint8(0) !== 0 })
const floatTemperature: ReadObject = (value) => ({ temperature: value.float32(0, 'le') })
const floatHumidity: ReadObject = (value) => ({ humidity: value.float32(0, 'le') })
const wholeHumidity: ReadObject = (value) => ({ humidity: value.uint8(0) })
const opening: ReadObject = (value) => ({ open: [undefined, true, false][value.uint8(0)] })
/** The time since the last movement. */
const stillness: ReadObject = (value) => ({ motion: value.bytes(0).every((byte) => byte === 0) })

function click(button: Press): ReadObject {
  return (value, product) => {
    const detail = value.length > 0 ? value.uint8(0) : undefined
    if (product === K9BB) return { button: detail === 8 ? 'long' : detail === 15 ? 'double' : 'press' }
    return { button, buttonNumber: detail }
  }
}

const remoteButton: ReadObject = (value, product) => {
  const action = value.uint8(2)
  if (product === CUBE) return {}
  if (product === DIMMER) return { button: action === 3 ? (value.uint8(0) === 1 ? 'long' : 'press') : undefined }
  const presses: Press[] = K9B_SWITCHES.includes(product)
    ? ['press', 'long', 'double']
    : ['press', 'double', 'long', 'press']
  const button = presses[action]
  return { button, buttonNumber: button && value.uint8(0) + 1 }
}

/** By id. Those from 0x4800 belong to newer products, and the same meaning recurs under several. */
export const xiaomiObjects: ReadonlyMap<number, ReadObject> = new Map<number, ReadObject>([
  [0x0003, (value) => ({ motion: value.uint8(0) !== 0 })],
  // Opened, closed, left open, knocked on, prised open.
  [0x0007, (value) => ({ open: [true, false, true, undefined, true][value.uint8(0)] })],
  [0x000a, (value) => ({ temperature: value.int16le(0, { scale: 0.01, unavailable: 0 }) })],
  // Other products send only a code for dark or light.
  [0x000f, (value, product) => ({ motion: true, illuminance: product === CGPR1 ? value.uint24le(0) : undefined })],
  [0x1001, remoteButton],
  [0x1004, (value) => ({ temperature: value.int16le(0, TENTHS) })],
  [0x1005, (value) => ({ on: value.uint8(0) !== 0, temperature: value.uint8(1) })],
  [0x1006, (value) => ({ humidity: value.uint16le(0, TENTHS) })],
  [0x1007, (value) => ({ illuminance: value.uint24le(0) })],
  [0x1008, (value) => ({ moisture: value.uint8(0) })],
  [0x1009, (value) => ({ conductivity: value.uint16le(0) })],
  [0x100a, battery],
  [0x100d, (value) => ({ temperature: value.int16le(0, TENTHS), humidity: value.uint16le(2, TENTHS) })],
  [0x1010, (value) => ({ formaldehyde: value.uint16le(0, { scale: 0.01 }) })],
  [0x1012, (value) => ({ on: value.uint8(0) !== 0 })],
  [0x1013, (value) => ({ consumable: value.uint8(0) })],
  [0x1014, leak],
  [0x1015, (value) => ({ smoke: [false, true][value.uint8(0)], problem: value.uint8(0) === 2 })],
  [0x1017, stillness],
  [0x1018, (value) => ({ light: value.uint8(0) !== 0 })],
  [0x1019, (value) => ({ open: [true, false, true][value.uint8(0)] })],
  [0x101b, () => ({ motion: false })],
  [0x2000, (value) => ({ skinTemperature: value.int16le(0, { scale: 0.01 }), battery: value.uint8(4) })],
  [0x4801, floatTemperature],
  [0x4802, wholeHumidity],
  [0x4803, battery],
  [0x4804, opening],
  [0x4805, (value) => ({ illuminance: value.float32(0, 'le') })],
  [0x4806, leak],
  [0x4808, floatHumidity],
  [0x4818, stillness],
  [0x483c, (value) => ({ occupied: value.uint8(0) !== 0 })],
  [0x484e, (value) => ({ motion: value.uint8(0) !== 0 })],
  [0x4a01, lowBattery],
  [0x4a08, (value) => ({ motion: true, illuminance: value.float32(0, 'le') })],
  [0x4a0c, click('press')],
  [0x4a0d, click('double')],
  [0x4a0e, click('long')],
  [0x4a12, opening],
  [0x4a13, (value) => ({ button: value.uint8(0) === 1 ? 'press' : undefined })],
  [0x4c01, floatTemperature],
  [0x4c02, wholeHumidity],
  [0x4c03, battery],
  [0x4c08, floatHumidity],
  [0x4e01, lowBattery],
  [0x4e0c, click('press')],
  [0x4e0d, click('double')],
  [0x4e0e, click('long')],
  [0x5003, battery],
  [0x5403, battery],
  [0x5601, lowBattery],
  [0x560c, click('press')],
  [0x560d, click('double')],
  [0x560e, click('long')],
  // Known from a capture only, so the other objects of that product are not read.
  [0x6012, wholeHumidity],
])
