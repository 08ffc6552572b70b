import { describe, expect, test } from 'vitest'
import { bleProfiles, decodeAdvertisement } from '../../device-profiles/ble.ts'
import { DecodeError, MissingKeyError, UnencryptedError, WrongKeyError } from '../../device-profiles/reading.ts'

const KEY = '000102030405060708090a0b0c0d0e0f'
const hex = (text) => text && Buffer.from(text, 'hex')
const decode = (data, key, address = 'c0:00:00:00:00:01') =>
  decodeAdvertisement({ address, data: hex(data), key: hex(key) })
const examples = bleProfiles.flatMap(({ name, kind, examples }) => examples.map((each) => ({ name, kind, ...each })))
const encrypted = examples.filter(({ key }) => key)

function unlessRefused(attempt) {
  try {
    return attempt()
  } catch (error) {
    if (error instanceof DecodeError) return undefined
    throw error
  }
}

test("the worked example of BTHome's specification", () => {
  const data = '1216d2fc41e445f3c9962b332211006c7c4519'
  expect(decode(data, '231d39c1d7cc1ab1aee224cd096db932', '54:48:e6:8f:80:a5')).toEqual({
    profile: 'bthome',
    quantities: { temperature: 25.06, humidity: 50.55 },
    counter: 1122867,
    encrypted: true,
  })
})

describe.each(encrypted)('$name $data', ({ data, key }) => {
  test('is marked as encrypted', () => {
    expect(decode(data, key).encrypted).toBe(true)
  })

  test('asks for a key', () => {
    expect(() => decode(data)).toThrow(MissingKeyError)
  })

  test.each([`ff${key.slice(2)}`, `${key}ff`])('refuses the key %s without repeating it', (wrong) => {
    expect(() => decode(data, wrong)).toThrow(WrongKeyError)
    expect(() => decode(data, wrong)).toThrow(/^(?!.*[0-9a-f]{6})/)
  })
})

test('no change to one bit of an authenticated frame gives other values or another counter', () => {
  for (const { data, key } of encrypted.filter((example) => example.key === KEY)) {
    const { quantities, counter } = decode(data, key)
    for (let bit = 0; bit < data.length * 4; bit++) {
      const bytes = hex(data)
      bytes[bit >> 3] ^= 1 << (bit & 7)
      const decoded = unlessRefused(() => decode(bytes.toString('hex'), key))
      if (Object.keys(decoded?.quantities ?? {}).length > 0) expect(decoded).toMatchObject({ quantities, counter })
    }
  }
})

test('a press has the packet id and the whole counter of its frame', () => {
  const marks = encrypted.filter(({ reading }) => reading.button).map(({ data, key }) => decode(data, key))
  expect(marks.map(({ packetId, counter }) => [packetId, counter])).toEqual([
    [9, 1000],
    [7, 2 * 256 + 7],
    [7, undefined],
  ])
})

test('a device with a key gives no values in the clear, in any format', () => {
  const plain = examples.filter(
    ({ kind, key, reading }) => kind === 'sensor' && !key && Object.keys(reading).length > 0,
  )
  for (const { data } of plain) expect(() => decode(data, KEY), data).toThrow(UnencryptedError)
})

test('a plain press cannot ride on an encrypted frame', () => {
  const { data } = encrypted.find(({ name, reading }) => name === 'bthome' && !reading.button)
  expect(decode(`${data}0616d2fc443a01`, KEY).quantities).toEqual({ temperature: -18.5 })
})

test('the empty frames that a MiBeacon sends between readings are no error', () => {
  expect(decode('081695fe00505b0507', KEY)).toEqual({ profile: 'xiaomi', quantities: {}, packetId: 7 })
})
