import type { Frame } from './frame.ts'

export interface BthomeObject {
  /** The size of the value, or how to find it from the value's first byte. */
  size: number | ((firstByte: number) => number)
  /** Absent for objects that Waypost has no quantity for. */
  quantity?: { name: string; read(value: Frame): number | boolean }
}

function integer(name: string, sizeBytes: number, signed: boolean, scale: number): BthomeObject {
  const read = (value: Frame): number => value.integer(0, { sizeBytes, signed, order: 'le' }) * scale
  return { size: sizeBytes, quantity: { name, read } }
}

const unsigned = (name: string, sizeBytes: number, scale = 1): BthomeObject => integer(name, sizeBytes, false, scale)
const signed = (name: string, sizeBytes: number, scale = 1): BthomeObject => integer(name, sizeBytes, true, scale)
const flag = (name: string): BthomeObject => ({ size: 1, quantity: { name, read: (value) => value.uint8(0) !== 0 } })

function skipped(size: BthomeObject['size'], ids: number[]): Record<number, BthomeObject> {
  return Object.fromEntries(ids.map((id) => [id, { size }]))
}

/** Every object of BTHome v2, by id. Objects carry no length, so even one that is skipped must be listed. */
export const bthomeObjects: Readonly<Record<number, BthomeObject>> = {
  1: unsigned('battery', 1),
  2: signed('temperature', 2, 0.01),
  3: unsigned('humidity', 2, 0.01),
  4: unsigned('pressure', 3, 0.01),
  5: unsigned('illuminance', 3, 0.01),
  12: unsigned('voltage', 2, 0.001),
  13: unsigned('pm25', 2),
  14: unsigned('pm10', 2),
  17: flag('open'),
  18: unsigned('co2', 2),
  20: unsigned('moisture', 2, 0.01),
  26: flag('open'), // door
  27: flag('open'), // garage door
  32: flag('leak'),
  33: flag('motion'),
  35: flag('motion'), // occupancy
  45: flag('open'), // window
  46: unsigned('humidity', 1),
  47: unsigned('moisture', 1),
  68: unsigned('speed', 2, 0.01),
  69: signed('temperature', 2, 0.1),
  74: unsigned('voltage', 2, 0.1),
  87: signed('temperature', 1),
  88: signed('temperature', 1, 0.35),
  98: signed('speed', 4, 0.000001),

  // The other binary sensors.
  ...skipped(1, [0x0f, 0x10, 0x15, 0x16, 0x17, 0x18, 0x19, 0x1c, 0x1d, 0x1e, 0x1f]),
  ...skipped(1, [0x22, 0x24, 0x25, 0x26, 0x27, 0x28, 0x29, 0x2a, 0x2b, 0x2c]),
  // Counters, events, meters and device information.
  ...skipped(1, [0x00, 0x09, 0x3a, 0x46, 0x59, 0x60, 0x64, 0x65]),
  ...skipped(2, [0x06, 0x07, 0x08, 0x13, 0x3c, 0x3d, 0x3f, 0x40, 0x41, 0x43, 0x47, 0x48, 0x49]),
  ...skipped(2, [0x51, 0x52, 0x56, 0x5a, 0x5d, 0x5e, 0x5f, 0x61, 0xf0]),
  ...skipped(3, [0x0a, 0x0b, 0x42, 0x4b, 0xf2]),
  ...skipped(4, [0x3e, 0x4c, 0x4d, 0x4e, 0x4f, 0x50, 0x55, 0x5b, 0x5c, 0x63, 0xf1]),
  // Text and raw bytes begin with their length.
  ...skipped((length) => 1 + length, [0x53, 0x54]),
}
