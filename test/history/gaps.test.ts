import { expect, test } from 'vitest'
import { archivingSite, numbered, SHORT_HISTORY, SMALL_BUFFERS } from './archiving-site.ts'

const pair = { mesh: ['hall', 'lounge'], settings: SHORT_HISTORY }
const tight = { ...pair, settings: { ...SHORT_HISTORY, ...SMALL_BUFFERS } }
const onlyAtLounge = { topics: ['door/#'], gateways: ['lounge'] }

/** Lounge is off while hall takes more than any buffer holds. Gives the times before, during and after. */
async function outage(home) {
  const period = async (work) => {
    const fromMs = home.nowMs()
    await work()
    return { fromMs, toMs: home.nowMs() }
  }
  const before = await period(() => home.publish('hall', ['early'], { everyMs: 2000 }))
  await home.run(62_000)
  home.site.crash('lounge')
  await home.run(3000)
  const during = await period(() => home.publish('hall', numbered('lost', 10)))
  await home.publish('hall', numbered('more', 40))
  await home.run(6000)
  home.site.start('lounge')
  await home.run(8000)
  const after = await period(() => home.publish('hall', ['late'], { everyMs: 6000 }))
  return { before, during, after }
}

test('an archived topic has no gap beyond the history of the log, and other topics have one', async () => {
  const home = await archivingSite(pair)
  await home.publish('lounge', ['soup'], { topic: 'menu' })
  await home.publish('lounge', ['open', 'shut'], { everyMs: 5000 })
  for (const filter of ['door/#', 'door/front', '$where/true/door/+'])
    expect(await home.search('hall', { filter })).toMatchObject({ texts: ['open', 'shut'], gaps: [] })
  const expired = expect.stringMatching(/^The log at lounge has given up what came before 2026/)
  expect((await home.search('hall', { filter: 'menu' })).gaps).toContainEqual(expired)
  expect((await home.search('hall', { filter: '#' })).gaps).toContainEqual(expired)
  expect((await home.search('hall', { filter: 'menu', fromMs: home.nowMs() - 1000 })).gaps).toEqual([])
})

test('a topic that its gateway has stopped advertising still has its gap', async () => {
  const home = await archivingSite(pair, null)
  await home.publish('lounge', ['soup'], { topic: 'menu' })
  home.site.run(120_000)
  expect((await home.search('hall', { filter: 'menu' })).gaps).toContainEqual(
    expect.stringContaining('The log at lounge'),
  )
})

test('the time when the only archive was off past its buffer is a gap, and no other time is', async () => {
  const home = await archivingSite(tight, onlyAtLounge)
  const { before, during, after } = await outage(home)
  for (const restart of [false, true]) {
    if (restart) await home.run(61_000).then(() => home.site.crash('lounge').start('lounge').run(1) && home.run(5000))
    const gaps = [expect.stringMatching(/^Messages that entered at hall between .* may be missing/)]
    expect(await home.search('hall', during)).toMatchObject({ texts: [], gaps })
    expect(await home.search('hall', before)).toMatchObject({ texts: ['early'], gaps: [] })
    expect(await home.search('hall', after)).toMatchObject({ texts: ['late'], gaps: [] })
    expect((await home.search('hall', { ...during, filter: '#' })).gaps).toContainEqual(
      expect.stringContaining('Messages on door/# that entered at hall'),
    )
  }
})

test('that time is no gap if another archive has it, even once that one is destroyed', async () => {
  const home = await archivingSite(tight)
  const { during } = await outage(home)
  home.site.wipe('hall').start('hall')
  await home.run(8000)
  expect(await home.search('hall', during)).toMatchObject({ texts: numbered('lost', 10), gaps: [] })
})

test('nor if the log still had it, for the archive takes it from there', async () => {
  const settings = { ...SMALL_BUFFERS, history: { sizeBytes: 1e6, ageMs: 30_000 }, tailBytes: 1 }
  const home = await archivingSite({ ...pair, settings }, onlyAtLounge)
  const { during } = await outage(home)
  await home.run(40_000)
  expect(await home.search('hall', during)).toMatchObject({ texts: numbered('lost', 10), gaps: [] })
})

test('a gateway that is down is a gap only from when it went', async () => {
  const home = await archivingSite(pair, { topics: ['door/#'], gateways: ['hall', 'lounge'] })
  await home.publish('lounge', ['open'], { everyMs: 2000 })
  const toMs = home.nowMs()
  await home.run(25_000)
  home.site.crash('lounge')
  await home.run(5000)
  expect(await home.search('hall', { toMs })).toMatchObject({ texts: ['open'], gaps: [] })
  expect((await home.search('hall')).gaps).toEqual([
    'The archive at lounge could not be searched: it is out of reach.',
    expect.stringMatching(/^Gateway lounge is out of reach, so its log was not searched for what came after/),
  ])
})

test('what a gateway took alone before it was destroyed is a gap, which ends at its replacement', async () => {
  const home = await archivingSite(pair)
  await home.publish('hall', ['shared'], { everyMs: 3000 })
  home.site.crash('lounge')
  await home.run(3000)
  const fromMs = home.nowMs()
  await home.publish('hall', ['alone'], { everyMs: 1000 })
  const toMs = home.nowMs()
  home.site.wipe('hall').start('hall').start('lounge')
  await home.run(10_000)
  expect((await home.search('hall', { fromMs, toMs })).gaps).toEqual([
    expect.stringContaining('entered at hall between'),
  ])
  expect((await home.search('hall', { fromMs: home.nowMs() - 1000 })).gaps).toEqual([])
})

test('the time before a topic was archived is a gap', async () => {
  const home = await archivingSite(pair, { topics: ['menu'] })
  await home.publish('hall', ['unkept'], { everyMs: 6000 })
  home.site.gateway('hall').core.registry.set('archive', 'site', { topics: ['menu', 'door/#'] })
  await home.run(4000)
  const fromMs = home.nowMs()
  await home.publish('hall', ['kept'], { everyMs: 6000 })
  expect((await home.search('hall')).gaps).toContainEqual(expect.stringContaining('entered at hall before'))
  expect(await home.search('hall', { fromMs })).toMatchObject({ texts: ['kept'], gaps: [] })
  expect((await home.search('hall', { filter: 'menu' })).gaps).toEqual([])
})

test('what the limits have removed is a gap once no archive has it, also at a later replacement', async () => {
  const home = await archivingSite(pair)
  await home.publish('hall', ['old', 'new'], { everyMs: 6000 })
  const wallMs = home.records('hall')[1].time
  const prune = (name) => home.at(name).file().prune({ ageMs: 1, sizeBytes: 1e9, wallMs, runningMs: 1e12 })
  prune('hall')
  expect(await home.search('hall')).toMatchObject({ texts: ['old', 'new'], gaps: [] })
  prune('lounge')
  for (const name of pair.mesh) {
    home.site.wipe(name).run(3000).start(name)
    await home.run(8000)
    const gaps = [expect.stringMatching(/^The archive at \w+ has given up what came before/)]
    expect(await home.search(name)).toMatchObject({ texts: ['new'], gaps })
    expect((await home.search(name, { fromMs: wallMs })).gaps).toEqual([])
  }
})

test.each([{ topics: ['door/#'] }, null])(
  "a destroyed gateway's log is no gap while its copy has it: %j",
  async (archive) => {
    const settings = { history: { sizeBytes: 1e6, ageMs: 30_000 }, tailBytes: 1 }
    const home = await archivingSite({ ...pair, settings }, archive)
    const fromMs = home.nowMs()
    await home.publish('hall', ['soup'], { topic: 'menu', everyMs: 2000 })
    home.site.wipe('hall').run(3000).start('hall')
    await home.run(8000)
    for (const name of pair.mesh)
      expect(await home.search(name, { filter: 'menu', fromMs })).toMatchObject({ texts: ['soup'], gaps: [] })
    await home.run(60_000)
    expect((await home.search('hall', { filter: 'menu', fromMs })).gaps).toContainEqual(
      expect.stringContaining('log at hall'),
    )
    expect((await home.search('hall', { filter: 'menu', fromMs: home.nowMs() - 1000 })).gaps).toEqual([])
  },
)

test("other sites' messages heal like any others, and leave no gap", async () => {
  const layout = { meshes: [pair.mesh, ['far']], carriers: ['hall', 'lounge', 'far'], settings: SHORT_HISTORY }
  const home = await archivingSite({ ...layout, overlay: { export: ['#'] } }, { topics: ['door/#'], sites: 'all' })
  await home.publish('far', ['one'], { everyMs: 6000 })
  home.site.wipe('lounge').run(3000).start('lounge')
  await home.run(15_000)
  await home.publish('far', ['two'], { everyMs: 6000 })
  expect(home.records('lounge').map(({ text }) => text)).toEqual(['one', 'two'])
  expect(await home.search('lounge')).toMatchObject({ texts: ['one', 'two'], gaps: [] })
})

test('what a van recorded out of reach is a gap until it is back, and none after', async () => {
  const home = await archivingSite({ mesh: ['depot'], uplinks: { van: 'depot' }, settings: SHORT_HISTORY })
  await home.publish('van', ['near'], { everyMs: 3000 })
  home.site.cut('van')
  await home.publish('van', ['far'], { everyMs: 10_000 })
  expect((await home.search('depot')).gaps).toEqual([expect.stringContaining('van is out of reach')])
  home.site.heal()
  await home.run(10_000)
  expect(await home.search('depot')).toMatchObject({ texts: ['near', 'far'], gaps: [] })
})
