import { expect, test } from 'vitest'
import { decodeSensorMessage, mqttProfiles } from '../../device-profiles/mqtt.ts'
import { DecodeError } from '../../device-profiles/reading.ts'

const decode = (profile, text) => decodeSensorMessage(profile, Buffer.from(text))
const examples = mqttProfiles.flatMap(({ name, examples }) => examples.map((example) => ({ name, ...example })))

test.each(examples)('$name $payload decodes to its reading', ({ name, payload, reading }) => {
  expect(decode(name, payload)).toStrictEqual({ profile: name, quantities: reading })
})

test.each(['', '{"linkquality":87}', '{"temperature":null,"humidity":"","co2":1e999}'])(
  '"%s" is no reading',
  (text) => {
    expect(decode('zigbee2mqtt', text)).toBeUndefined()
  },
)

test('a number in quotes is read', () => {
  expect(decode('zigbee2mqtt', '{"temperature":"-3.5"}').quantities).toEqual({ temperature: -3.5 })
})

test.each([
  ['zigbee2mqtt: not JSON', 'zigbee2mqtt', '{"temperature":'],
  ['zigbee2mqtt: not a JSON object', 'zigbee2mqtt', 'null'],
  ['the limit is 65536', 'zigbee2mqtt', ' '.repeat(65_537)],
  ['no profile "zwave". Choose from: zigbee2mqtt', 'zwave', '{}'],
])('bad input is a DecodeError: %s', (cause, profile, text) => {
  expect(() => decode(profile, text)).toThrow(DecodeError)
  expect(() => decode(profile, text)).toThrow(cause)
})
