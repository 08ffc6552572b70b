import { expect, test } from 'vitest'
import { BluezDevices } from '../../adapters/ble/bluez-devices.ts'

test('an entry that never changes is passed on each time, whatever comes with it', () => {
  const devices = new BluezDevices({ monotonicMs: () => 0 }, () => {})
  const hear = (bytes) => {
    const entries = Object.entries(bytes).map(([company, byte]) => [company, { value: Buffer.of(byte) }])
    const properties = { RSSI: { value: -60 }, ManufacturerData: { value: Object.fromEntries(entries) } }
    return Buffer.from(devices.changed('/org/bluez/hci0/dev_C0_00_00_00_00_01', properties).data).toString('hex')
  }
  expect(hear({ 76: 1 })).toBe('04ff4c0001')
  expect(hear({ 76: 1, 89: 1 })).toBe('04ff4c000104ff590001')
  expect(hear({ 76: 1, 89: 2 })).toBe('04ff4c000104ff590002')
  expect(hear({ 76: 1, 89: 2 })).toBe('04ff4c000104ff590002')
  expect(hear({ 76: 1 })).toBe('04ff4c0001')
})
