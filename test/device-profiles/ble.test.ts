import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { bleProfiles, decodeAdvertisement } from '../../device-profiles/ble.ts'
import { DecodeError } from '../../device-profiles/reading.ts'

const decode = (hex) => decodeAdvertisement({ address: 'c0:00:00:00:00:01', data: Buffer.from(hex, 'hex') })
const examples = bleProfiles.flatMap(({ name, examples }) => examples.map((example) => ({ name, ...example })))

const BEACON = '1aff4c00021500112233445566778899aabbccddeeff0102fffebf'
const FREEZER = '0716d2fc404547ff'

describe.each(examples)('$name $data', ({ name, data, reading }) => {
  test('decodes to its reading', () => {
    expect(decode(data)).toStrictEqual({ profile: name, quantities: reading })
  })

  test('decodes the same when padded with zeros', () => {
    expect(decode(`${data}000000`)?.quantities).toStrictEqual(reading)
  })

  test('is an error without its last byte', () => {
    expect(() => decode(data.slice(0, -2))).toThrow(/cut short/)
  })
})

test('every format that gives a temperature has an example below zero', () => {
  const coldest = bleProfiles
    .map((profile) => profile.examples.flatMap(({ reading }) => reading.temperature ?? []))
    .filter((temperatures) => temperatures.length > 0)
    .map((temperatures) => Math.min(...temperatures))
  expect(Math.max(...coldest)).toBeLessThan(0)
})

test.each([
  ['0616d2fc4045ff', 'bthome: object 0x45 is cut short: it has 1 of its 2 bytes'],
  ['0716d2fc40530568', 'bthome: object 0x53 is cut short'],
  ['0716d2fc414547ff', 'bthome: the frame is encrypted'],
  ['0716d2fc604547ff', 'bthome: the frame is version 3'],
  ['0616d2fc40ee01', 'bthome: object 0xee is unknown'],
  ['06ff9904051068', 'ruuvi: the frame is cut short: it has 3 bytes and needs 24'],
  ['0716aafe10ec0961', 'eddystone: 0x09 is not a URL scheme'],
  ['0716aafe10ec0380', 'eddystone: the URL holds the reserved byte 0x80'],
  ['0201060909616263', 'the field at byte 3 declares 9 bytes and has 4'],
])('%s is an error that names its cause', (data, cause) => {
  expect(() => decode(data)).toThrow(cause)
})

test('an oversized advertisement is refused', () => {
  expect(() => decode('00'.repeat(1651))).toThrow('at most 1650 bytes')
})

test.each(['', '020106', '07ff4c0010020b00', '05ff99047f00'])('"%s" belongs to no profile', (data) => {
  expect(decode(data)).toBeUndefined()
})

test.each([
  ['after a beacon frame', BEACON + FREEZER],
  ['before a beacon frame', FREEZER + BEACON],
  ['after padding', `0201060000${FREEZER}`],
  ['before a name that is cut short', `${FREEZER}0909616263`],
  ['before a BTHome object from the future', '0916d2fc404547ffee01'],
])('sensor data is read %s', (_, data) => {
  expect(decode(data)).toEqual({ profile: 'bthome', quantities: { temperature: -18.5 } })
})

test('a damaged advertisement gives sound values or a DecodeError', () => {
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 4 })
  fc.assert(
    fc.property(fc.constantFrom(...examples), damage, ({ data }, changes) => {
      const bytes = Buffer.from(data, 'hex')
      for (const [at, byte] of changes) bytes[at % bytes.length] = byte
      try {
        return !Object.values(decode(bytes.toString('hex'))?.quantities ?? {}).some(Number.isNaN)
      } catch (error) {
        return error instanceof DecodeError
      }
    }),
    { numRuns: 3000 },
  )
})
