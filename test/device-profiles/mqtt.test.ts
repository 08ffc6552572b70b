import { expect, test } from 'vitest'
import { decodeSensorMessage, mqttProfiles } from '../../device-profiles/mqtt.ts'
import { DecodeError } from '../../device-profiles/reading.ts'

const decode = (profile, text, context) => decodeSensorMessage(profile, Buffer.from(text), { topic: '', ...context })
const examples = mqttProfiles.flatMap(({ name, examples }) => examples.map((example) => ({ name, ...example })))

test.each(examples)('$name $payload decodes to its reading', ({ name, payload, reading, ...context }) => {
  expect(decode(name, payload, context)).toStrictEqual({ profile: name, quantities: reading })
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

test.each([
  ['esphome', 'node/sensor/freezer_temperature/state', 'nan'],
  ['esphome', 'node/debug', '[D][sensor:094]: Sending state'],
  ['esphome', 'node/binary_sensor/call_button/state', 'OFF'],
  ['shelly', 'shellies/shellyht-1/online', 'true'],
  ['shelly', 'shellies/shelly1-1/input_event/0', '{"event":"","event_cnt":0}'],
  ['tasmota', 'tele/plug/LWT', 'Online'],
  ['rtl_433', 'rtl_433/pi/devices/Nexus-TH/1/7/time', '2026-01-01 10:00:00'],
])('%s on %s, "%s" is no reading and no error', (profile, topic, text) => {
  expect(decode(profile, text, { topic })).toBeUndefined()
})

test('a bare value of the wrong kind is an error that names the quantity', () => {
  expect(() => decode('plain', 'warm', { topic: 'a/temperature' })).toThrow('temperature must be a number, not "warm"')
})
