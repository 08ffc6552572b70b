import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { text } from 'node:stream/consumers'
import { expect, test } from 'vitest'
import { decodeBleLines } from '../../gateway/cli/decode/decode-ble.ts'
import { parseJsonLines } from '../support/corpus.ts'
import { nmea, rmc } from '../support/nmea.ts'

const DECODE = ['dist/waypost.js', 'decode']
const decode = (args, input = '') => spawnSync(process.execPath, [...DECODE, ...args], { input, encoding: 'utf8' })
const decodeChunks = async (...chunks) => parseJsonLines(await text(decodeBleLines(chunks)))

const line = (fields) =>
  JSON.stringify({ address: 'C0-00-00-00-00-01', rssi: -60, data: '0716d2fc404547ff', ...fields })
const READING = { address: 'c0:00:00:00:00:01', profile: 'bthome', temperature: -18.5 }

test.each([
  ['not JSON', '{"address"'],
  ['not a JSON object', '[]'],
  ['empty', ''],
  ['"address" must be', line({ address: 'badge' })],
  ['"data" must be', line({ data: undefined })],
  ['"data" must be', line({ data: 'zz' })],
  ['"data" has an odd number', line({ data: '020' })],
  ['"key" must be', line({ key: 'secret' })],
  ['no profile recognises', line({ data: '020106' })],
  ['bthome: object 0x45 is cut short', line({ data: '0616d2fc4045ff' })],
  ['longer than 65536', 'x'.repeat(200_000)],
])('decode ble answers a bad line with "%s" and goes on', async (cause, bad) => {
  expect(await decodeChunks(`${line()}\n`, bad, `\n${line()}`)).toEqual([
    READING,
    { error: expect.stringContaining(`line 2: ${cause}`) },
    READING,
  ])
})

test.each(['0x0716D2FC404547FF', '07 16 d2 fc 40 45 47 ff', '07:16:d2:fc:40:45:47:ff'])(
  'data may be %s',
  async (data) => {
    expect(await decodeChunks(line({ data }))).toEqual([READING])
  },
)

test('a line ending split between two reads is one line ending', async () => {
  expect(await decodeChunks(`${line()}\r`, `\n${line()}\r\n`)).toEqual([READING, READING])
})

test.each(['utf8', 'utf16le'])('decode ble reads %s with a byte order mark', (encoding) => {
  const { stdout, status } = decode(['ble'], Buffer.from(`\ufeff${line()}\r\nnonsense\r\n`, encoding))
  expect(parseJsonLines(stdout)).toEqual([READING, { error: expect.any(String) }])
  expect(status).toBe(0)
})

test('decode gps prints fixes, and puts problems on standard error with their line', () => {
  const { stdout, stderr, status } = decode(['gps'], `${nmea(rmc('120000'))}$GPGGA,1*00\r\n${nmea(rmc('120001'))}`)
  expect(parseJsonLines(stdout)).toMatchObject([
    { time: '2025-12-31T12:00:00.000Z', lat: 51.5, lon: -0.125 },
    { time: '2025-12-31T12:00:01.000Z' },
  ])
  expect(stderr).toMatch(/^standard input:2: GPGGA has checksum "00".*\n$/)
  expect(status).toBe(0)
})

test('decode gps says when its input is not NMEA', () => {
  expect(decode(['gps'], 'hello')).toMatchObject({ stdout: '', stderr: expect.stringContaining('no NMEA sentences') })
})

test.each([
  ['ble', 'absent.jsonl', 'absent.jsonl: no such file\n'],
  ['gps', 'test', 'test: it is a folder, not a file\n'],
])('decode %s %s fails with one line', (kind, file, stderr) => {
  expect(decode([kind, file])).toMatchObject({ status: 1, stdout: '', stderr })
})

test('a reader that stops early ends the command quietly', async () => {
  const child = spawn(process.execPath, [...DECODE, 'ble'])
  child.stdout.once('data', () => child.stdout.destroy())
  child.stdin.on('error', () => {}).end(`${line()}\n`.repeat(50_000))
  const [stderr, [status]] = await Promise.all([text(child.stderr), once(child, 'exit')])
  expect({ stderr, status }).toEqual({ stderr: '', status: 0 })
})
