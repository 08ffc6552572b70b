import { execFileSync, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { basename, dirname, join } from 'node:path'
import { SerialPort } from 'serialport'
import { afterEach, expect, onTestFinished, test, vi } from 'vitest'
import { stringify } from 'yaml'
import { examine } from '../../gateway/cli/doctor/examine.ts'
import { Machine } from '../../gateway/cli/doctor/machine.ts'
import { fakeBluez, privateBus } from '../support/fake-bluez.ts'
import { eventually, program, startGateway, temporaryFolder } from '../support/gateway-process.ts'
import { serialPty } from '../support/serial-pty.ts'

const SECRET = 'a-secret-of-thirty-two-characters'
const NOBODY = 65534
const radio = { 'sys/class/bluetooth/hci0/uevent': '', 'proc/self/status': 'CapEff:\t0000000000002000\n' }
const rfkill = (name, soft, hard) =>
  Object.fromEntries(
    Object.entries({ name, soft, hard }).map(([key, text]) => [`sys/class/rfkill/rfkill1/${key}`, `${text}\n`]),
  )

afterEach(() => vi.unstubAllEnvs())

function folderOf(files) {
  const folder = temporaryFolder()
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true })
    writeFileSync(join(folder, path), text, { mode: 0o600 })
  }
  return folder
}

function configOf(settings, files = {}) {
  const yaml = stringify({ data: 'data', console: false, mqtt: { listen: 'mqtt://127.0.0.1:0' }, ...settings })
  return join(folderOf({ 'waypost.yaml': yaml, ...files }), 'waypost.yaml')
}

function machineOf(files = {}, changes = {}) {
  return Object.assign(
    new Machine(folderOf(files)),
    { clockIsSynchronised: async () => true, freeBytes: () => 1e10 },
    changes,
  )
}

/** All that is not well, but for the gateway being stopped. */
async function complaints(file, machine = machineOf()) {
  return (await examine(file, machine))
    .filter(({ level, message }) => level !== 'ok' && message !== 'It is not running.')
    .map(({ level, check, message, fix }) => `${level} ${check}: ${message} | ${fix}`)
}

const only = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern))

async function listener() {
  const server = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => void server.close())
  return { address: `127.0.0.1:${server.address().port}`, close: () => once(server.close(), 'close') }
}

async function pty() {
  const port = serialPty()
  onTestFinished(() => port.close())
  await port.plugIn()
  return port
}

test.each([
  ['a sound radio', { driver: 'hci' }, { ...radio, ...rfkill('hci0', 0, 0) }, []],
  ['blocked Wi-Fi', { driver: 'hci' }, { ...radio, ...rfkill('phy0', 1, 0) }, []],
  ['a soft block', { driver: 'hci' }, { ...radio, ...rfkill('hci0', 1, 0) }, [/^problem rfkill.*rfkill unblock/]],
  ['a hard block', { driver: 'hci' }, { ...radio, ...rfkill('hci0', 1, 1) }, [/^problem rfkill.*switch/]],
  ['no radio', { driver: 'hci' }, {}, [/^problem radio.*no Bluetooth radio/]],
  ['no radio for auto', { driver: 'auto' }, {}, [/^warning radio/]],
  ['the wrong radio', { driver: 'hci', device: 'hci1' }, radio, [/^problem radio.*one of: hci0/]],
  [
    'no capability',
    { driver: 'hci' },
    { ...radio, 'proc/self/status': 'CapEff:\t1000' },
    [/^problem permissions.*NET_RAW/],
  ],
])('%s', async (_, ble, files, expected) => {
  expect(await complaints(configOf({ adapters: { ble } }), machineOf(files))).toEqual(only(...expected))
})

test('BlueZ is asked, and auto does without it', async () => {
  const { address } = await privateBus()
  vi.stubEnv('DBUS_SYSTEM_BUS_ADDRESS', address)
  const check = (driver) => complaints(configOf({ adapters: { ble: { driver } } }), machineOf(radio))
  expect(await check('bluez')).toEqual(only(/^problem permissions.*BlueZ is not running.*restart bluetooth/))
  expect(await check('auto')).toEqual([])
  await fakeBluez(address)
  expect(await check('bluez')).toEqual([])
})

test('a serial port that is sound, the console, locked, unplugged or a file', async () => {
  const { path, unplug } = await pty()
  const file = configOf({ adapters: { gps: { port: path } } })
  expect(await complaints(file)).toEqual([])
  const consoles = { 'sys/class/tty/console/active': `tty1 ${basename(realpathSync(path))}\n` }
  expect(await complaints(file, machineOf(consoles))).toEqual(only(/^problem serial.*console.*raspi-config/))

  const other = new SerialPort({ path, baudRate: 9600 })
  await once(other, 'open')
  const locks = { 'proc/locks': readFileSync('/proc/locks'), [`proc/${process.pid}/comm`]: 'gpsd\n' }
  expect(await complaints(file, machineOf(locks))).toEqual(only(/^problem serial.*in use by gpsd/))
  await new Promise((resolve) => other.close(resolve))

  await unplug()
  const plugged = machineOf({ 'dev/serial/by-id/usb-u-blox': '' })
  expect(await complaints(file, plugged)).toEqual(only(/not plugged in.*\/dev\/serial\/by-id\/usb-u-blox/))
  const mistaken = configOf({ adapters: { ble: { driver: 'uart', device: 'waypost.yaml' } } })
  expect(await complaints(mistaken)).toEqual(only(/^problem serial.*not a serial port/))
})

test('a port and a data file that the user may not use', async () => {
  const { path } = await pty()
  const file = configOf({ adapters: { gps: { port: path } } }, { 'data/waypost.db': '' })
  const folder = dirname(file)
  chmodSync(path, 0)
  chmodSync(join(folder, 'data/waypost.db'), 0)
  const root = process.getuid() === 0
  if (root) execFileSync('chown', ['-R', String(NOBODY), folder])
  chmodSync(dirname(path), 0o755)
  // It may still read the checkout, wherever that is.
  const reading = ['--inh-caps=+dac_read_search', '--ambient-caps=+dac_read_search']
  const { findings } = JSON.parse(
    doctor(file, ['--json'], root ? ['setpriv', `--reuid=${NOBODY}`, ...reading] : []).stdout,
  )
  expect(findings.filter(({ level }) => level === 'problem')).toMatchObject([
    { check: 'permissions', message: expect.stringContaining(`may not open ${path}`) },
    { check: 'permissions', message: expect.stringContaining('waypost.db'), fix: expect.stringContaining('chown -R') },
  ])
})

test.each([
  [{ wallMs: () => 0 }, /^problem clock.*1970.*not been set/],
  [{ clockIsSynchronised: async () => false }, /^warning clock.*no hardware clock.*set-ntp/],
  [
    { clockIsSynchronised: async () => false, wallMs: () => Date.now() - 3_600_000 },
    /^problem clock.*data was written/,
  ],
  [{ freeBytes: () => 1e6 }, /^problem disk.*Only 1 MB/],
  [{ freeBytes: () => 1e8 }, /^warning disk.*history.size/],
])('clock and disk: %#', async (changes, expected) => {
  expect(await complaints(configOf({}, { 'data/waypost.db': '' }), machineOf({}, changes))).toEqual(only(expected))
})

test('a data folder in memory, or that is a file', async () => {
  const file = configOf({})
  const mounts = `tmpfs ${realpathSync(dirname(file))} tmpfs rw 0 0\n/dev/root / ext4 rw 0 0\n`
  expect(await complaints(file, machineOf({ 'proc/self/mounts': mounts }))).toEqual(only(/^warning disk.*in memory/))
  expect(await complaints(configOf({}, { data: '' }))).toContainEqual(
    expect.stringMatching(/^problem disk.*not a folder/),
  )
})

test('mistakes in the files, an old certificate and a readable key', async () => {
  expect(await complaints(configOf({ nmae: 'hall' }))).toEqual(only(/^problem config.*waypost.yaml:\d+.*nmae/))
  expect(await complaints(join(temporaryFolder(), 'waypost.yaml'))).toEqual(only(/no such file.*waypost init/))
  const site = configOf({ site: 'site.yaml' }, { 'site.yaml': 'receivers:\n  hall: { place: nowhere }\n' })
  expect(await complaints(site)).toEqual(only(/^problem config.*site.yaml:2/))

  const file = configOf({ mqtt: { listen: 'mqtts://127.0.0.1:0', tls: { cert: 'cert', key: 'key' } } })
  const request = 'req -x509 -newkey ed25519 -nodes -subj /CN=hall -days 30 -keyout key -out cert'
  execFileSync('openssl', request.split(' '), { cwd: dirname(file), stdio: 'ignore' })
  const after = (days) => complaints(file, machineOf({}, { wallMs: () => Date.now() + days * 86_400_000 }))
  expect(await after(1)).toEqual([])
  expect(await after(20)).toEqual(only(/^warning config.*valid until/))
  chmodSync(join(dirname(file), 'key'), 0o644)
  expect(await after(31)).toEqual(only(/^problem config.*expired/, /^warning permissions.*chmod/))
})

test("a stopped gateway's ports and peers", async () => {
  const [own, peer] = [await listener(), await listener()]
  const file = configOf({
    overlay: { listen: own.address, secret: SECRET, mesh: [own.address, peer.address] },
    adapters: { brokers: [{ url: `mqtt://anna:hidden@${peer.address}`, in: ['#'] }] },
  })
  expect(await complaints(file)).toEqual(only(/^problem ports.*overlay.listen\) is taken.*ss -ltnp/))
  await Promise.all([own.close(), peer.close()])
  const found = await complaints(file)
  expect(found).toEqual(only(/^problem peers.*overlay.mesh\) refuses/, /^problem peers.*brokers\) refuses/))
  expect(found.join()).not.toContain('hidden')
})

test("a running gateway's own port, links and adapters", async () => {
  const start = async (name, overlay, more = {}) => {
    const gateway = await startGateway({ config: { name, overlay: { listen: '127.0.0.1:0', ...overlay }, ...more } })
    chmodSync(gateway.configFile, 0o600)
    return gateway
  }
  const hall = await start('hall', { secret: SECRET })
  const mesh = [/can link to (\S+)/.exec(hall.log)[1]]
  const { path } = await pty()
  const other = new SerialPort({ path, baudRate: 9600 })
  await once(other, 'open')
  onTestFinished(() => new Promise((resolve) => other.close(resolve)))
  const [lounge, stranger] = await Promise.all([
    start('lounge', { secret: SECRET, mesh }),
    start('stranger', { secret: `not-${SECRET}`, mesh }, { adapters: { gps: { port: path } } }),
  ])
  const finds = (gateway, ...patterns) =>
    eventually(async () => expect(await complaints(gateway.configFile)).toEqual(only(...patterns)))
  await finds(lounge)
  await finds(stranger, /^problem serial.*in use/, /^problem peers.*not linked.*overlay.secret/)
  await hall.kill()
  await finds(lounge, /^problem peers.*refuses/, /^problem peers.*"hall" is down/, /^warning peers: New messages exist/)
})

/** The command, with a timedatectl that says yes, and its file named by the environment. */
function doctor(file, args = [], wrapper = []) {
  const bin = folderOf({ timedatectl: '#!/bin/sh\necho yes\n' })
  for (const path of [bin, join(bin, 'timedatectl')]) chmodSync(path, 0o755)
  const [command, ...rest] = [...wrapper, process.execPath, program, 'doctor', ...args]
  const env = { ...process.env, PATH: `${bin}:${process.env.PATH}`, WAYPOST_CONFIG: file }
  return spawnSync(command, rest, { env, encoding: 'utf8' })
}

test('the command fails on a problem, but not on a warning', async () => {
  const taken = await listener()
  const file = configOf({ mqtt: { listen: `mqtt://${taken.address}` } })
  expect(doctor(file)).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/PROBLEM +ports .*\n +Fix: .*\n[\s\S]*1 problem/),
  })
  await taken.close()
  const { status, stdout } = doctor('overruled.yaml', ['--json', '--config', file])
  expect(status).toBe(0)
  expect(JSON.parse(stdout).findings).toContainEqual({ check: 'clock', level: 'ok', message: expect.any(String) })
})

test("a backbone's files that are missing, and its logins that all may read", async () => {
  const { address } = await listener()
  const nats = { credentials: 'oak.creds', ca: 'chain.crt' }
  const file = configOf({ overlay: { backbone: `nats://oak:pw@${address}`, nats } }, { 'oak.creds': 'seed' })
  const missing = /^problem config.*chain.crt: cannot be read.*Correct the path/
  expect(await complaints(file)).toEqual(only(missing))
  for (const path of [file, join(dirname(file), 'oak.creds')]) chmodSync(path, 0o644)
  expect(await complaints(file)).toEqual(only(missing, /waypost.yaml holds a secret/, /oak.creds holds a secret/))
})
