import { expect, test } from 'vitest'
import { archivingSite, numbered } from './archiving-site.ts'

const mesh = ['hall', 'lounge', 'stairs']
const withVan = { mesh, uplinks: { van: 'stairs' } }
const filters = ['menu', 'door/#', '#']

async function replace(home, name) {
  home.site.wipe(name)
  await home.run(8000)
  home.site.start(name)
  await home.run(12_000)
}

async function archiveAtVan(home) {
  home.site.gateway('van').core.registry.set('archive', 'site', { topics: ['door/#'] })
  await home.run(4000)
}

async function expectWhole(home, gateways, menu) {
  for (const name of gateways) {
    expect(await home.search(name, { filter: 'menu' }), name).toMatchObject({ texts: menu, gaps: [] })
    for (const filter of filters) expect((await home.search(name, { filter })).gaps, `${filter} at ${name}`).toEqual([])
  }
}

test('a replaced member that took no message is no gap', async () => {
  const home = await archivingSite({ mesh })
  await home.publish('hall', ['soup'], { topic: 'menu', everyMs: 12_000 })
  await replace(home, 'stairs')
  await expectWhole(home, mesh, ['soup'])
})

test('nor one that took messages alone, once they have been copied', async () => {
  const home = await archivingSite({ mesh })
  home.site.stop('hall').stop('lounge')
  await home.run(3000)
  await home.publish('stairs', numbered('dish', 20), { topic: 'menu' })
  home.site.start('hall').start('lounge')
  await home.run(15_000)
  await replace(home, 'stairs')
  await expectWhole(home, mesh, numbered('dish', 20))
})

test('but what it took alone and no member copied is one', async () => {
  const home = await archivingSite(withVan)
  await home.publish('stairs', ['soup'], { topic: 'menu', everyMs: 3000 })
  home.site.stop('hall').stop('lounge')
  await home.run(3000)
  await home.publish('stairs', ['fish'], { topic: 'menu', everyMs: 3000 })
  home.site.wipe('stairs').start('hall').start('lounge')
  await replace(home, 'stairs')
  expect(await home.search('hall', { filter: 'menu' })).toMatchObject({
    texts: ['soup'],
    gaps: [expect.stringContaining('The log at stairs went with its data folder, for what came between')],
  })
})

test("a van's search reads the second copy of its replaced parent", async () => {
  const home = await archivingSite(withVan)
  await archiveAtVan(home)
  await home.publish('stairs', ['soup'], { topic: 'menu' })
  await home.publish('stairs', ['open'], { everyMs: 12_000 })
  await replace(home, 'stairs')
  await expectWhole(home, [...mesh, 'van'], ['soup'])

  home.site.cut('van')
  await home.run(1000)
  const { gaps } = await home.search('van', { filter: 'menu' })
  expect(gaps.filter((gap) => gap.includes('stairs'))).toEqual([expect.stringContaining('stairs is out of reach')])
})

test("a lone parent's log is a gap at the van once it is replaced", async () => {
  const home = await archivingSite({ mesh: ['stairs'], uplinks: { van: 'stairs' } })
  await archiveAtVan(home)
  await home.publish('stairs', ['soup'], { topic: 'menu', everyMs: 12_000 })
  await replace(home, 'stairs')
  expect(await home.search('van', { filter: 'menu' })).toMatchObject({
    texts: [],
    gaps: [expect.stringContaining('The log at stairs went with its data folder')],
  })
})

test('a van that is away when its parent is replaced is only out of reach', async () => {
  const home = await archivingSite(withVan)
  home.site.gateway('stairs').core.registry.set('uplinks', 'van', { key: 'key', users: [] })
  await home.publish('van', ['soup'], { topic: 'menu' })
  await home.publish('van', ['open'], { everyMs: 3000 })
  home.site.stop('van')
  await home.run(3000)
  await replace(home, 'stairs')
  for (const name of mesh) {
    for (const filter of filters)
      expect((await home.search(name, { filter })).gaps, name).toEqual([expect.stringContaining('van is out of reach')])
  }
  home.site.start('van')
  await home.run(15_000)
  await expectWhole(home, mesh, ['soup'])
})
