import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { expect, onTestFinished, test } from 'vitest'
import { battery, bthome, encryptedBthome, localName, numberedPress } from '../support/bthome-frames.ts'
import { eventually, program, startGateway } from '../support/gateway-process.ts'
import { remoteRadio } from '../support/remote-radio.ts'
import { command, expectPeers, startMember } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'

const address = 'c4:7c:8d:6a:10:07'
const key = '7475a4a77584401780ffc3ee62dd353c'
const rooms = ['hall', 'lounge', 'porch']
const site = {
  places: Object.fromEntries(rooms.map((room) => [`home.${room}`, {}])),
  receivers: Object.fromEntries(rooms.map((room) => [room, { place: `home.${room}` }])),
}

async function twoGateways() {
  const hall = await startMember('hall', {}, { site })
  const lounge = await startMember('lounge', { mesh: [hall.address] })
  await expectPeers(lounge, ['hall'])
  return [hall, lounge]
}

/** Runs `waypost pair` on a pseudo-terminal. */
function terminal({ configFile }, ...args) {
  const onPty = 'import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))'
  const child = spawn('python3', ['-c', onPty, process.execPath, program, 'pair', ...args, '--config', configFile])
  onTestFinished(() => child.kill('SIGKILL'))
  let read = 0
  const session = {
    output: '',
    exited: once(child, 'close').then(([code]) => code),
    /** Waits for new output that matches, and then types. */
    async on(pattern, keys = '') {
      await eventually(() => expect(session.output.slice(read)).toMatch(pattern))
      read = session.output.length
      child.stdin.write(keys)
    },
  }
  child.stdout.setEncoding('utf8').on('data', (text) => {
    session.output += text
  })
  return session
}

const listed = async (gateway) => JSON.parse((await command(gateway, 'devices', '--json')).stdout)

test('a badge paired at one gateway is located at another, also after both restart, and each press comes once', async () => {
  const [hall, lounge] = await twoGateways()
  const badge = { room: 'lounge', data: bthome(battery(90)) }
  const fitRadios = async () => {
    for (const [room, gateway] of Object.entries({ hall, lounge, porch: lounge })) {
      await remoteRadio(gateway, room, () => [{ address, rssi: room === badge.room ? -45 : -88, data: badge.data }])
    }
    const desk = await stockClient(lounge.url)
    await desk.subscribeAsync(['waypost/location/badge', 'waypost/button/+', 'waypost/reading/+'], { qos: 1 })
    await eventually(() => expect(desk.bodies('location/badge').at(-1)?.place).toBe(`home.${badge.room}`))
    return desk
  }
  expect((await command(hall, 'pair', 'badge', '--address', 'C47C8D6A1007')).stdout).toBe('Paired "badge".\n')
  await fitRadios()

  await Promise.all([hall.kill(), lounge.stop()])
  await Promise.all([hall.start(), lounge.start()])
  await expectPeers(lounge, ['hall'])
  badge.room = 'porch'
  const desk = await fitRadios()
  for (const count of [1, 2]) {
    badge.data = bthome(numberedPress(count))
    await eventually(() => expect(desk.bodies('button/badge').length).toBeGreaterThanOrEqual(count))
  }
  // A reading that follows the presses, and a command after that, give a stray copy time to show.
  badge.data = bthome(battery(40))
  await eventually(() => expect(desk.bodies('reading/badge').at(-1)?.battery).toBe(40))
  expect(await listed(lounge)).toMatchObject([{ name: 'badge', online: true, place: 'home.porch' }])
  await desk.caughtUp()
  expect(desk.bodies('button/badge')).toMatchObject([{ place: 'home.porch' }, { place: 'home.porch' }])
})

test('in a terminal, a sensor that is held to another gateway is named, placed and has its key checked', async () => {
  const [hall, lounge] = await twoGateways()
  const sensor = { address, rssi: -80, data: encryptedBthome({ address, key }, 7, battery(61)) }
  const hostile = { address: '5e:00:00:00:00:99', rssi: -60, data: localName('\x1b]0;x\x07\u009b2J\u202e') }
  await remoteRadio(lounge, 'lounge', () => [sensor, hostile])
  const session = terminal(hall)
  await session.on(/> \S+ -60 +lounge +5e:00/)
  sensor.rssi = -35
  await session.on(/> \S+ -35 +lounge +c4:7c:8d:6a:10:07 +needs a key/, '\r')
  await session.on('Name [device-1]: ', 'lounge\r')
  await session.on('is the name of a gateway', 'fridge\r')
  await session.on('Label', 'Drug fridge\r')
  await session.on('Carried by', '\r')
  await session.on(/Places: home.lounge[\s\S]*Fixed at/, 'home.porh\r')
  await session.on('Did you mean "home.porch"?', 'porch\r')
  await session.on('Key (not shown): ', `${key.replace('7', '8')}\r`)
  await session.on(/does not open[\s\S]*Key/, `${key}\r`)
  await session.on(/The key is right. battery 61\s+Paired "fridge"./)
  expect(await session.exited).toBe(0)

  for (const text of [key.slice(1), '\x1b]', '\x07', '\u009b', '\u202e']) expect(session.output).not.toContain(text)
  expect(hall.log + lounge.log).not.toMatch(new RegExp(`${key.slice(1)}|5e:00`))
  expect(await listed(hall)).toMatchObject([{ name: 'fridge', label: 'Drug fridge', place: 'home.porch' }])
})

test('in a terminal, Ctrl-C changes nothing, and a pressed badge replaces a lost one', async () => {
  const lost = { address: 'c4:7c:8d:6a:10:01', carriedBy: 'handset-7' }
  const gateway = await startGateway({ site: { ...site, devices: { badge: lost } } })
  const loud = { address: '5e:00:00:00:00:99', rssi: -40 }
  await remoteRadio(gateway, 'porch', () => [loud, { address, rssi: -90, data: bthome(numberedPress(1)) }])
  const abandoned = terminal(gateway)
  await abandoned.on(/> .*PRESSED/, '\x1b[B')
  await abandoned.on(/> .*5e:00/, '\r')
  await abandoned.on(/5e:00.*\s+.*Name/, '\x03')
  expect(await abandoned.exited).toBe(1)

  const session = terminal(gateway, 'badge', '--replace')
  await session.on(/> .*PRESSED/, '\r')
  await session.on('Replaced "badge".')
  expect(await listed(gateway)).toMatchObject([{ name: 'badge', address, carriedBy: 'handset-7' }])
})
