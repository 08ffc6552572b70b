import { spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { decodeAdvertisement } from '../../device-profiles/ble.ts'
import { decodeSensorMessage } from '../../device-profiles/mqtt.ts'
import { loadSite } from '../../gateway/config/load-site.ts'
import { siteProfiles } from '../../gateway/devices/decoding/site-profiles.ts'
import { program } from '../support/gateway-process.ts'
import { problemsOf, writeConfig } from './config-folder.ts'

const manual = readFileSync('docs/guides/profiles.md', 'utf8')
const [probe, , badge] = Array.from(manual.matchAll(/```yaml\n(.*?)```/gs), ([, yaml]) => yaml)
const waypost = (args, input) => spawnSync(process.execPath, [program, ...args], { input, encoding: 'utf8' })
const load = (yaml) => siteProfiles(Object.entries(loadSite(writeConfig(yaml)).site.profiles))
const decode = (yaml, hex) => decodeAdvertisement({ address: '', data: Buffer.from(hex, 'hex') }, load(yaml).ble)
const ble = (fields, match = 'manufacturer: 0xffff') =>
  `profiles:\n  a:\n    match: { ${match} }\n    fields: { ${fields} }\n`
const mqtt = (fields) => `profiles:\n  a:\n    fields: { ${fields} }\n`

test("the manual's command gives the manual's output", () => {
  const [, line, output] = /\$ echo '(.*)' \| waypost decode ble --site site.yaml\n(.*\n)/.exec(manual)
  expect(waypost(['decode', 'ble', '--site', writeConfig(probe)], line)).toMatchObject({ status: 0, stdout: output })
})

test("a failing example stops the command with the manual's error", () => {
  const { status, stderr } = waypost(
    ['decode', 'ble', '--site', writeConfig(probe.replace('int16le', 'int16be'), 'site.yaml')],
    '',
  )
  expect(status).toBe(2)
  expect(stderr).toContain(/^site.yaml:.*$/m.exec(manual)[0])
})

test("a site's profile comes before a built-in one, and leaves it the other frames", () => {
  const beacon = (last) => `1aff4c00021500112233445566778899aabbccddee${last}00010002c5`
  expect(decode(badge, beacon('ff'))).toEqual({ profile: 'badge-alarm', quantities: { button: 'press' } })
  expect(decode(badge, beacon('00')).profile).toBe('ibeacon')
})

test.each([
  ['type: int8', 'fe000000', -2],
  ['type: UINT16BE, scale: 0.5, add: -40', '00100000', -32],
  ['type: int24le', 'feffff00', -2],
  ['type: uint32le', 'feffffff', 4294967294],
  ['type: int32be', '80000000', -2147483648],
  ['type: float32be', 'c1940000', -18.5],
  ['type: float32le', 'ffffffff', undefined],
  ['type: int16be, bits: 15-4', 'ffe50000', -2],
  ['type: uint32be, bits: 31', '80000000', 1],
  ['type: int16le, unavailable: 0x8000', '00800000', undefined],
  ['type: int16le, unavailable: [1, -0x8000]', '00800000', undefined],
  ['map: { 0x0a: low }', '0a000000', 'low'],
  ['map: { 0x0a: low }', '0b000000', undefined],
])('{ %s } reads %s as %s', (settings, frame, value) => {
  expect(decode(ble(`x: { offset: 0, ${settings} }`), `07ffffff${frame}`).quantities.x).toBe(value)
})

test.each([
  ['manufacturer: 65535', '04ffffff07', 7],
  ['manufacturer: 0xffff, length: 2', '04ffffff07', undefined],
  ['manufacturer: 0xffff, prefix: 08', '04ffffff07', undefined],
  ['service: 1809', '0416091807', 7],
  ['service: 00001809-0000-1000-8000-00805F9B34FB', '0416091807', 7],
  ['name: a.*', '0409612e6204ff070809', 7],
  ['name: a.*', '040961626304ff070809', undefined],
  ['name: a.', '0409612e6204ff070809', undefined],
])('matching { %s } on %s gives %s', (match, data, value) => {
  expect(decode(ble('x: { offset: 0 }', match), data)?.quantities.x).toBe(value)
})

test('a frame too short for a field is an error', () => {
  expect(() => decode(ble('x: { offset: 1 }'), '04ffffff07')).toThrow('a: the frame is cut short')
})

test.each([
  ['x: { path: a.b, scale: 2 }', '{"a":{"b":"-1.5"}}', { x: -3 }],
  ['x: { path: "$[1].v" }', '[0,{"v":4}]', { x: 4 }],
  ['x: { path: a.b }, y: { path: constructor.length }', '{"a":null}', undefined],
  ['x: { path: a, map: { b: 1 } }', '{"a":"constructor"}', undefined],
  ['x: { path: a, scale: 10 }', '{"a":1e308}', undefined],
  ['open: { path: a }, lowBattery: { path: b }', '{"a":"OFF","b":1}', { open: false, lowBattery: true }],
  ['button: { path: a, map: { true: long } }', '{"a":true}', { button: 'long' }],
])('{ %s } reads %s', (fields, payload, quantities) => {
  expect(decodeSensorMessage('a', Buffer.from(payload), { topic: '' }, load(mqtt(fields)).mqtt)?.quantities).toEqual(
    quantities,
  )
})

test.each([
  [ble('x: { offset: 0, type: int16 }'), /^4: profiles.a.fields.x.type: expected uint8, /],
  [ble('x: { ofset: 0 }'), /^4: .*Did you mean "offset"/],
  [ble('x: {}'), /^4: .*needs "offset"/],
  [ble('x: { path: a }'), /^4: .*is for MQTT/],
  [ble('x: { offset: 0, bits: 8 }'), /^4: .*uint8 has only bits 0-7/],
  [ble('x: { offset: 0, scale: 2, map: { 1: 2 } }'), /^4: .*no effect beside "map"/],
  [ble('x: { offset: 1, type: int16le }', 'service: 181a, length: 2'), /^4: .*ends at byte 2/],
  [ble('time: { offset: 0 }'), /^4: .*reserved/],
  [ble('button: { offset: 0 }'), /^4: .*needs a "map"/],
  [ble('button: { value: click }'), /^4: .*press or double or long/],
  [ble('open: { offset: 0, map: { 1: ajar } }'), /^4: .*true or false, not "ajar"/],
  [ble(''), /^4: .*from 1 to 64 fields/],
  [ble('x: { offset: 0 }', 'length: 2'), /^3: .*needs "manufacturer"/],
  [ble('x: { offset: 0 }', 'manufacturer: 0499'), /^3: .*hex needs its 0x/],
  [ble('x: { offset: 0 }', 'manufacturer: 1, service: 181a'), /^3: .*Remove one/],
  [`${ble('x: { offset: 0 }')}    examples: { data: "020106", reading: {} }`, /^5: .*does not match/],
  [`${ble('x: { offset: 0 }')}devices:\n  d: { topic: t, profile: a }`, /^6: .*reads BLE/],
  [mqtt('x: { offset: 0 }'), /^3: .*is for BLE/],
  [mqtt('x: { path: a }').replace('a:', 'tasmota:'), /^2: .*built-in profile has this name/],
  [`${mqtt('x: { path: a }')}    examples: [{ payload: "{", reading: {} }]`, /^4: .*not JSON/],
])('a mistake names its line and cause: %j', (yaml, problem) => {
  expect(problemsOf(loadSite, yaml)).toEqual([expect.stringMatching(problem)])
})
