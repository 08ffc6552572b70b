import { mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as pause } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { corpusGpsLogs, metresApart, parseJsonLines } from '../support/corpus.ts'
import { eventually, startGateway, temporaryFolder } from '../support/gateway-process.ts'
import { nmea, rmc } from '../support/nmea.ts'
import { serialPty } from '../support/serial-pty.ts'
import { command, expectLog, expectPeers, inviteChild, SECRET, startMember } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'
import { addUser } from '../support/user-command.ts'

const MOMENTS = 12

async function startReceiver() {
  const receiver = serialPty()
  onTestFinished(receiver.close)
  await receiver.plugIn()
  return receiver
}

const history = async (gateway, filter) =>
  parseJsonLines((await command(gateway, 'history', filter, '--json')).stdout).filter(({ topic }) => topic)

/** Moments from all along the log that goes furthest between the first and the last reading. */
function longestDrive() {
  const drives = corpusGpsLogs().flatMap(({ path }) => {
    const all = readFileSync(path, 'latin1')
      .split(/(?=\$G.RMC)/)
      .filter((moment) => /^\$G.RMC,[^,]*,A/.test(moment))
    const moments = Array.from({ length: MOMENTS }, (_, index) => all[Math.floor((index * all.length) / MOMENTS)])
    if (all.length < MOMENTS) return []
    return { moments, lengthM: metresApart(positionIn(moments[2]), positionIn(moments.at(-1))) }
  })
  return drives.sort((a, b) => b.lengthM - a.lengthM)[0]
}

function positionIn(moment) {
  const [, , , lat, north, lon, east] = moment.split(',')
  const degrees = (written, isPositive) => (Math.floor(written / 100) + (written % 100) / 60) * (isPositive ? 1 : -1)
  return { lat: degrees(lat, north === 'N'), lon: degrees(lon, east === 'E') }
}

test('a van that drives, warms up and restarts while cut off leaves the depot the whole story, and is then removed', async () => {
  const archive = { topics: ['waypost/track/#', 'waypost/reading/#', 'waypost/event/#'] }
  const depot = await startMember('depot', {}, { site: { archive } })
  await Promise.all([addUser(depot, 'driver', 'handset'), addUser(depot, 'manager-of-the-depot', 'admin')])
  const key = await inviteChild(depot, 'van', '--user', 'driver')
  const receiver = await startReceiver()
  const gps = { port: receiver.path, baud: 9600, track: '1ms' }
  const van = await startGateway({
    config: { name: 'van', overlay: { uplink: { to: depot.address, key } }, adapters: { gps } },
    site: {
      devices: { load: { topic: 'probe/temperature', profile: 'plain', carriedBy: 'van' } },
      rules: { breach: { when: { topic: 'waypost/reading/load', where: 'temperature > 8' }, for: '100ms' } },
    },
  })
  await expectPeers(depot, ['van'])
  await command(depot, 'history', 'waypost/track/#')
  await depot.stop()

  const { moments } = longestDrive()
  const inVan = []
  async function drive(part, temperatures) {
    const cab = await stockClient(van.url)
    await cab.subscribeAsync(archive.topics, { qos: 1 })
    for (const [index, moment] of part.entries()) {
      await receiver.write(Buffer.from(moment, 'latin1'))
      // Longer than the pause that ends a receiver's moment.
      await pause(400)
      if (index % 3 === 2) await cab.publishAsync('probe/temperature', `${temperatures.shift()}`, { qos: 1 })
    }
    await eventually(() => expect(cab.bodies('load')).toHaveLength(2))
    inVan.push(cab)
    return cab
  }
  await drive(moments.slice(0, MOMENTS / 2), [4, 6])
  await van.kill()
  await van.start()
  const cab = await drive(moments.slice(MOMENTS / 2), [9, 12])
  await eventually(() => expect(cab.bodies('breach')).toMatchObject([{ state: 'raised' }]))

  await depot.start()
  await eventually(async () => expect(await history(depot, 'waypost/event/#')).toHaveLength(1))
  await eventually(async () =>
    expect((await command(van, 'status', '--json')).stdout).toMatch(/"up":true[^}]*"backlog":0/),
  )
  await command(depot, 'gateway', 'remove', 'van')
  await expectLog(van, 'is refused: gateway "van" has been removed')
  const kept = await history(depot, 'waypost/#')
  const on = (suffix) => kept.filter(({ topic }) => topic.endsWith(suffix))
  for (const suffix of ['track/van', 'reading/load', 'event/breach']) {
    expect(on(suffix).map(({ payload }) => payload)).toEqual(inVan.flatMap((client) => client.texts(suffix)))
  }
  const route = on('track/van')
  for (const moment of moments) {
    expect(Math.min(...route.map(({ location }) => metresApart(positionIn(moment), location))), moment).toBeLessThan(1)
  }
  for (const { time, location } of on('reading/load')) {
    expect(metresApart(location, route.findLast((point) => point.time <= time).location)).toBeLessThan(2)
  }
  expect(metresApart(on('reading/load')[0].location, on('reading/load')[3].location)).toBeGreaterThan(5)

  await van.stop()
  const files = readdirSync(van.folder, { recursive: true }).map((name) => join(van.folder, name))
  const stolen = files.flatMap((file) => (statSync(file).isFile() ? readFileSync(file, 'latin1') : [])).join()
  expect(stolen).toContain('probe/temperature')
  for (const secret of [SECRET, 'manager-of-the-depot']) expect(stolen.includes(secret), secret).toBe(false)
})

test('entries are marked until GPS has given the time to a board whose clock was never set, and then get it', async () => {
  const depot = await startMember('depot', {}, { site: { archive: { topics: ['waypost/reading/#'] } } })
  const uplink = { to: depot.address, key: await inviteChild(depot, 'van') }
  const waiting = join(temporaryFolder(), 'timesync')
  mkdirSync(waiting)
  const receiver = await startReceiver()
  const van = await startGateway({
    config: { name: 'van', overlay: { uplink }, adapters: { gps: { port: receiver.path, baud: 9600 } } },
    site: { devices: { load: { topic: 'probe/temperature', profile: 'plain' } } },
    env: { WAYPOST_TIMESYNC: waiting },
  })
  const probe = await stockClient(van.url)
  await probe.publishAsync('probe/temperature', '4', { qos: 1 })
  await eventually(async () => expect((await command(depot, 'status')).stdout).toContain('Archive: 1 record'))
  expect(await history(depot, 'waypost/reading/#')).toMatchObject([{ timeUncertain: true }])
  let second = 10
  await eventually(async () => {
    await receiver.write(nmea(rmc(`1200${second++}`, { date: '010670' })))
    await pause(400)
    expect(van.log).toContain('GPS has given the time')
  })
  await probe.publishAsync('probe/temperature', '9', { qos: 1 })
  async function expectTrueTimes(gateway) {
    const [before, after, ...rest] = await history(gateway, 'waypost/reading/#')
    for (const each of [before, after, JSON.parse(after.payload)])
      expect([each.time.slice(0, 9), each.timeUncertain]).toEqual(['2070-06-0', undefined])
    expect([before.time < after.time, JSON.parse(before.payload).timeUncertain, rest]).toEqual([true, true, []])
  }
  await eventually(() => expectTrueTimes(van))
  await eventually(async () => expect((await command(depot, 'status')).stdout).toContain('Archive: 2 records'))
  await van.stop()
  await depot.stop()
  await depot.start()
  await expectTrueTimes(depot)
  expect((await command(depot, 'history', 'waypost/reading/#', '--csv', '--to', '2070-01-01')).stdout).not.toContain(
    'waypost/reading',
  )
  await van.start()
  await expectTrueTimes(van)
})
