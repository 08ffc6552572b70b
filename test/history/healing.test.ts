import { rmSync } from 'node:fs'
import { expect, test } from 'vitest'
import { archivingSite, numbered, SHORT_HISTORY, SMALL_BUFFERS } from './archiving-site.ts'

const DAY_MS = 86_400_000
const pair = { mesh: ['hall', 'lounge'], settings: SHORT_HISTORY }
const textsAt = (home, name) => home.records(name).map(({ text }) => text)

/** Puts records of a gateway long gone into one archive, `everyMs` apart and ending now. */
function fill(home, name, count, everyMs, heldMs = 0) {
  const firstMs = Math.floor(home.nowMs()) - count * everyMs
  const common = { origin: 'old@1', topic: 'door/back', publisher: 'p', timeUncertain: false, heldMs }
  const entries = numbered('old', count).map((text, index) => ({
    ...common,
    seq: index + 1,
    time: firstMs + index * everyMs,
    payload: Buffer.from(text.padEnd(100)),
  }))
  home.at(name).file().add(entries, home.site.gateway(name).clock.monotonicMs())
}

test('each gateway is replaced in turn, twice over, and every archive is whole', async () => {
  const names = ['hall', 'lounge', 'stairs']
  const home = await archivingSite({ mesh: names, settings: SHORT_HISTORY })
  const sent = []
  for (const [turn, name] of [...names, ...names].entries()) {
    sent.push(`before ${turn}`, `without ${turn}`)
    await home.publish(name, [`before ${turn}`])
    home.site.wipe(name)
    await home.publish(names[(turn + 1) % 3], [`without ${turn}`], { everyMs: 4000 })
    home.site.start(name)
    await home.run(8000)
  }
  for (const name of names) {
    expect(textsAt(home, name)).toEqual(sent)
    expect(await home.search(name)).toMatchObject({ texts: sent, gaps: [] })
    expect(home.health(name)).toEqual({ records: sent.length })
  }
})

test('health shows the progress of healing, and that there is one copy until it is done', async () => {
  const home = await archivingSite(pair)
  expect(home.health('hall')).toEqual({ records: 0 })
  fill(home, 'hall', 5000, 3_600_000)
  home.site.wipe('lounge')
  await home.run(3000)
  expect(home.health('hall').onlyCopy).toBe(true)
  home.site.start('lounge')
  for (let steps = 0; steps < 1000 && !(home.health('lounge')?.healing?.fetched > 0); steps++) await home.run(20)
  expect(home.health('lounge').healing).toMatchObject({ from: 'hall', expected: 5000 })
  expect(home.health('hall').onlyCopy).toBe(true)
  await home.run(5000)
  expect([home.health('hall'), home.health('lounge')]).toEqual([{ records: 5000 }, { records: 5000 }])
})

test('health says so when one gateway alone is named', async () => {
  const home = await archivingSite(pair, { gateways: ['hall'] })
  expect([home.health('hall'), home.health('lounge')]).toEqual([{ records: 0, onlyCopy: true }, undefined])
})

test('an archive that is moved to another gateway takes its records along', async () => {
  const home = await archivingSite(pair, { topics: ['door/#'], gateways: ['hall'] })
  await home.publish('hall', ['one'], { everyMs: 5000 })
  home.site.gateway('hall').core.registry.set('archive', 'site', { topics: ['door/#'], gateways: ['lounge'] })
  await home.publish('hall', ['two'], { everyMs: 5000 })
  expect(textsAt(home, 'lounge')).toEqual(['one', 'two'])
  expect((await home.search('lounge')).gaps).toEqual([])
})

test('a member that returns fetches little more than it missed, QoS 0 included', async () => {
  const home = await archivingSite({ ...pair, settings: { ...SHORT_HISTORY, ...SMALL_BUFFERS } })
  for (const name of pair.mesh) fill(home, name, 3000, 1000)
  home.site.crash('lounge')
  await home.publish('hall', numbered('kept', 30))
  await home.publish('hall', ['fleeting'], { qos: 0, everyMs: 5000 })
  home.at('hall').calls.length = 0
  home.site.start('lounge')
  await home.run(8000)
  expect(textsAt(home, 'lounge').slice(3000)).toEqual([...numbered('kept', 30), 'fleeting'])
  expect(home.at('hall').calls.filter((call) => call === 'copy').length).toBeLessThan(4)
})

test('a copy that is cut short goes on after a restart', async () => {
  const home = await archivingSite(pair)
  fill(home, 'hall', 5000, 60_000)
  home.site.wipe('lounge').start('lounge')
  for (let steps = 0; steps < 1000 && !(home.health('lounge')?.healing?.fetched > 0); steps++) await home.run(20)
  expect(home.records('lounge').length).toBeLessThan(5000)
  home.site.crash('lounge').start('lounge')
  await home.run(20_000)
  expect(textsAt(home, 'lounge')).toEqual(textsAt(home, 'hall'))
})

test('what the limits have removed is not fetched again', async () => {
  const home = await archivingSite(pair)
  for (const name of pair.mesh) fill(home, name, 3000, 60_000)
  const file = home.at('lounge').file()
  while (file.prune({ ageMs: 1e12, sizeBytes: 200_000, wallMs: 0, runningMs: 0 }));
  const left = textsAt(home, 'lounge')
  expect(left.length).toBeLessThan(2000)
  home.site.crash('lounge').start('lounge')
  await home.run(8000)
  expect(textsAt(home, 'lounge')).toEqual(left)
  expect(home.at('hall').calls).not.toContain('copy')
})

test('a copy is as old as its original, so replacing gateways keeps nothing past its age', async () => {
  const home = await archivingSite(pair)
  fill(home, 'hall', 10, DAY_MS, 20 * DAY_MS)
  home.site.wipe('lounge').start('lounge')
  await home.run(8000)
  const { clock } = home.site.gateway('lounge')
  home
    .at('lounge')
    .file()
    .prune({ ageMs: 3.5 * DAY_MS, sizeBytes: 1e9, wallMs: clock.wallMs(), runningMs: clock.monotonicMs() })
  expect(textsAt(home, 'lounge').map((text) => text.trim())).toEqual(['old7', 'old8', 'old9'])
})

test('a part that cannot be read holds up nothing else, is told, and comes once it can', async () => {
  const home = await archivingSite(pair)
  fill(home, 'hall', 40, DAY_MS)
  const { time } = home.records('hall')[10]
  home.at('hall').fails = (method, range) =>
    ['copy', 'slices'].includes(method) && range.after[0] <= time && time <= range.through[0]
  home.site.wipe('lounge').start('lounge')
  await home.run(15_000)
  expect(home.health('lounge')).toMatchObject({ records: 39, healingProblem: 'hall: the disk has failed' })
  expect(home.health('hall').onlyCopy).toBe(true)
  home.at('hall').fails = () => false
  await home.run(20_000)
  expect([home.health('hall'), home.health('lounge')]).toEqual([{ records: 40 }, { records: 40 }])
})

test('an archive that is turned on begins with what the logs still have', async () => {
  const home = await archivingSite({ mesh: ['hall', 'lounge'] }, null)
  await home.publish('lounge', ['one'])
  home.site.gateway('hall').core.registry.set('archive', 'site', { topics: ['#'] })
  await home.run(5000)
  const topics = home.records('hall').map(({ topic }) => topic)
  expect(topics).toContain('door/front')
  expect(topics.filter((topic) => topic.startsWith('$'))).toEqual([])
})

test('a member whose disk is full does not go on fetching, and heals once there is room', async () => {
  const home = await archivingSite(pair)
  fill(home, 'hall', 40, DAY_MS)
  home.site.wipe('lounge').start('lounge')
  home.at('lounge').fails = (method, entries) => method === 'add' && entries.length > 0
  await home.run(15_000)
  expect(home.at('hall').calls.filter((call) => ['copy', 'slices'].includes(call)).length).toBeLessThan(10)
  home.at('lounge').fails = () => false
  await home.run(30_000)
  expect(home.health('lounge')).toEqual({ records: 40 })
})

test("a replacement that subscribes before it hears of its predecessor's session keeps its own", async () => {
  const home = await archivingSite(pair)
  home.site.cut('hall').wipe('hall').start('hall')
  home.site.gateway('hall').core.registry.set('archive', 'site', { topics: ['door/#'] })
  // The predecessor's record has the later turn.
  const { directory } = home.site.gateway('lounge').core.overlay
  const [former] = directory.withId('$waypost/archive/hall')
  directory.write({ ...former, turn: 9 })
  home.site.heal()
  await home.run(8000)
  for (const name of pair.mesh) await home.publish(name, [`at ${name}`], { everyMs: 1500 })
  expect(textsAt(home, 'hall')).toEqual(['at hall', 'at lounge'])
})

test('an archive that is set aside as damaged counts as no copy until it has healed', async () => {
  const home = await archivingSite(pair)
  await home.publish('hall', ['one'], { everyMs: 6000 })
  const lounge = home.at('lounge')
  lounge.file().close()
  rmSync(lounge.path)
  lounge.opened = undefined
  lounge.setAside('archive.db.damaged-1')
  await home.run(100)
  expect(home.health('hall').onlyCopy).toBe(true)
  await home.run(5000)
  expect(home.health('hall')).toEqual({ records: 1 })
  home.site.wipe('hall').run(3000).start('hall')
  await home.run(8000)
  expect(await home.search('hall')).toMatchObject({ texts: ['one'], gaps: [] })
})
