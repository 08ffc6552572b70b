import { expect, test } from 'vitest'
import { Archive } from '../../gateway/services/archive/archive.ts'
import { alarm, chain, listener, story } from './chain-of-sites.ts'

const GAP = 'gap: backbone'
const site = { places: { oak: {}, 'elm.hall': {}, 'elm.yard': {} }, receivers: {}, devices: {}, rules: {} }
const photo = JSON.stringify({ data: 'x'.repeat(9000), kind: 'photo', camera: { id: 7 } })
const buffers = { messages: 3, sizeBytes: 64e6, ageMs: 86_400_000 }

/** Subscribes to each filter, and gives a function that tells each subscriber's story. */
function audience(sites, at, filters) {
  const clients = filters.map((filter, index) =>
    sites.client(`${at}-${index}`).connect(at).subscribe('$me/notices').subscribe(filter, 1),
  )
  return () => Object.fromEntries(filters.map((filter, index) => [filter, story(clients[index])]))
}

function narrow(layout = {}) {
  const sites = chain(layout)
  sites.cluster.maxPostBytes = 8000
  return sites
}

test('a message that is too large is a gap at once, for just those who would have had it', () => {
  const sites = narrow({ uplinks: { van: 'elm2' } })
  for (const name of ['elm.hall', 'elm.yard']) sites.gateway('elm1').core.registry.set('places', name, {})
  const expected = {
    'alarm/#': [GAP],
    '$share/staff/alarm/#': [GAP],
    'door/#': [],
    "$where/kind = 'photo' and camera.id > 5/alarm/#": [GAP],
    "$where/kind = 'text'/alarm/#": [],
    "$where/data like 'x%'/alarm/#": [GAP],
    "$where/data like 'x%' and camera.id = 8/alarm/#": [],
    '$near/elm.hall/alarm/#': [GAP],
    '$near/elm.yard/alarm/#': [],
  }
  const stories = audience(sites.run(2000), 'elm2', Object.keys(expected))
  const inVan = audience(sites, 'van', ['alarm/#'])
  const atHome = audience(sites, 'oak1', ['alarm/#'])
  sites.publish('oak3', '$at/elm.hall/alarm/fire', photo).run(1000)

  expect(stories()).toEqual(expected)
  expect([inVan(), atHome()]).toEqual([{ 'alarm/#': [GAP] }, { 'alarm/#': [photo] }])
})

test.each(['elm2', 'ash'])('it waits for a handset that comes back at %s after a restart', (at) => {
  const sites = narrow()
  const handset = listener(sites, 'elm2').disconnect()
  alarm(sites, 'oak3', 'one', photo, 'two').settle().crash('elm2').start('elm2').settle()
  handset.connect(at)
  sites.settle()

  expect(story(handset)).toEqual(['one', GAP, 'two'])
  expect(JSON.parse(handset.arrivals[1].payload).count).toBe(1)
})

test('its stub is not retained, archived or read by a rule, and the message that it replaces is gone', async () => {
  const sites = narrow()
  const { core } = sites.gateway('ash')
  const kept = []
  const ask = async (verb, entries) => (verb === 'add' ? kept.push(...entries) : verb !== 'prune' && { coverage: [] })
  new Archive(core, () => ({ ask }))
  core.registry.set('archive', 'site', { topics: ['alarm/#'], sites: 'all' })
  core.registry.set('rules', 'it', { when: { topic: 'alarm/#' }, sites: 'all' })
  const desk = sites.client('desk').connect('ash').subscribe('waypost/event/#', 1)
  sites.settle()
  for (const payload of ['small', photo]) sites.publish('oak3', 'alarm/fire', payload, 1, true).settle()
  for (let turn = 0; turn < 3; turn++) await new Promise(setImmediate).then(() => sites.run(1000))
  const late = ['ash', 'elm2'].map((at) => audience(sites, at, ['alarm/#']))
  sites.settle()

  expect(late.map((stories) => stories()['alarm/#'])).toEqual([[], []])
  expect(desk.received).toHaveLength(1)
  expect(kept.map(({ topic }) => topic)).toEqual(['alarm/fire', expect.stringMatching(/gap$/)])
})

test.each([
  ['', {}, false],
  [' and a restart', {}, true],
  [', of what was only on the disk', { tailBytes: 256 }, false],
  [' and a restart, of what was only on the disk', { tailBytes: 256 }, true],
])('each topic that lost messages is a gap as soon as the link is back, after an overflow%s', (_, more, restarts) => {
  const sites = chain({ settings: { buffers, site, ...more } })
  const expected = {
    'alarm/#': [GAP],
    '$where/level > 3/alarm/#': [GAP],
    '$near/elm.yard/alarm/#': [GAP],
    'job/#': ['kept'],
    'menu/#': [],
  }
  const stories = audience(sites, 'elm2', Object.keys(expected))
  alarm(sites.cut('ash', 'cluster').run(1000), 'ash', 'dropped')
  for (let count = 0; count < 40; count++) sites.publish('ash', 'door/front', 'x'.repeat(100))
  sites.publish('ash', 'job/new', 'kept').run(2000)
  if (restarts) sites.crash('ash').start('ash').run(1000)
  sites.heal().settle()
  expect(stories()).toEqual(expected)

  sites.crash('ash').start('ash').settle()
  alarm(sites, 'ash', 'next').settle()
  expect(stories()).toEqual({ ...expected, 'alarm/#': [GAP, 'next'] })
  expect(sites.gateway('ash').disk.recordKinds()).not.toContain('export-lost')
})

test("a van's overflow, whose topics its parent cannot know, is told with each topic's next message", () => {
  const sites = chain({
    uplinks: { van: 'ash' },
    settings: { buffers, tailBytes: 256, history: { sizeBytes: 1, ageMs: 1000 } },
  })
  const handset = listener(sites, 'elm2')
  alarm(sites, 'van', 'first').settle().cut('van', 'ash').run(1000)
  alarm(sites, 'van', 'dropped')
  for (let count = 0; count < 40; count++) sites.publish('van', 'door/front', 'x')
  alarm(sites.run(120_000).heal().settle(), 'van', 'next').settle()

  expect(story(handset).toSorted()).toEqual(['first', GAP, 'next'])
})

test('a malformed post is a gap for the readers of its channel', () => {
  const sites = chain()
  const stories = ['elm1', 'elm2'].map((at) => audience(sites, at, ['alarm/#', 'door/#']))
  alarm(sites, 'oak3', 'one').run(500).cluster.garble('alarm/fire')
  alarm(sites.settle(), 'oak3', 'two').publish('oak3', 'door/front', 'open').settle()

  for (const each of stories) expect(each()).toEqual({ 'alarm/#': ['one', 'gap: missing', 'two'], 'door/#': ['open'] })
})

test('a deleted stream is a gap, once, for every subscriber that was reading it', () => {
  const sites = chain({ uplinks: { van: 'elm2' } })
  const stories = ['elm1', 'elm2', 'van'].map((at) => audience(sites, at, ['alarm/#', '$me/alerts']))
  alarm(sites.cut('elm1', 'cluster'), 'oak3', 'unread').run(500).cluster.makeAnew()
  sites.heal().settle().crash('elm1').start('elm1').settle()
  alarm(sites, 'oak3', 'next').settle()

  for (const each of stories.slice(1)) expect(each()).toEqual({ 'alarm/#': [GAP, 'next'], '$me/alerts': [] })
  expect(stories[0]()['alarm/#'][0]).toBe(GAP)
})
