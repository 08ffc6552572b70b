import { expect, test } from 'vitest'
import { checkRule } from '../../gateway/rules/check-rules.ts'
import { Archive } from '../../gateway/services/archive/archive.ts'
import { Discovery } from '../../gateway/services/home-assistant/discovery.ts'
import { Watches } from '../../gateway/services/watches.ts'
import { simulate } from '../../simulator/simulation.ts'
import { routingTable } from './routing-table.ts'

function storeInto(kept) {
  return { ask: async (verb, entries) => (verb === 'add' ? kept.push(...entries) : { coverage: [] }) }
}

/** The parent of `hall` stands in for a backbone: `relay` has it bring a message from another site. */
function home() {
  const site = simulate({ mesh: ['hall', 'lounge'], uplinks: { hall: 'top' } }).run(4000)
  const { core } = site.gateway('hall')
  let seq = 0
  const bring = (topic, text, rest) => {
    const draft = { topic, payload: Buffer.from(text), qos: 1, retain: false, publisher: 'far', ...rest }
    site.gateway('top').core.log.append(draft)
    site.run(2000)
  }
  const relay = (topic, text, rest = {}) =>
    bring(topic, text, { ...rest, extras: { relayed: { origin: 'hall@far', seq: ++seq } } })
  // The parent is asked only for topics that it has advertised.
  const advertise = (...topics) => {
    for (const topic of topics) bring(topic, '')
  }
  const asked = () => routingTable(site, 'top', 'hall')
  return { site, core, bring, relay, advertise, asked }
}

const payloads = (client) => client.arrivals.map(({ payload }) => payload)

test.each([
  [undefined, ['uplink', 'here']],
  ['all', ['relayed', 'uplink', 'here']],
])('a rule with sites: %s fires for %j, while a client hears everything', (sites, expected) => {
  const { site, core, bring, relay, advertise } = home()
  advertise('fall')
  core.registry.set('rules', 'it', { when: { topic: 'fall' }, per: 'from', ...(sites && { sites }) })
  const desk = site.client('desk').connect('lounge').subscribe('waypost/event/#', 1)
  const nurse = site.client('nurse').connect('lounge').subscribe('fall', 1)
  site.settle()
  relay('fall', '{"from":"relayed"}')
  bring('fall', '{"from":"uplink"}')
  site.publish('hall', 'fall', '{"from":"here"}').settle()
  expect(payloads(desk).map((payload) => JSON.parse(payload).key)).toEqual(expected)
  expect(payloads(nurse)).toHaveLength(3)
})

test('a rule about a pair cannot read all sites', () => {
  const { places } = home().core.registry
  expect(checkRule({ near: ['a', 'b'], distance: '3m', sites: 'all' }, places).problems).toMatchObject([
    { path: ['sites'], message: expect.stringContaining('only what enters in this site') },
  ])
})

test("the site's own machinery asks for nothing of other sites", async () => {
  const { site, core, advertise, asked } = home()
  advertise('waypost/button/x', 'waypost/reading/x', 'waypost/event/x', 'waypost/location/x', 'fall', 'menu')
  core.registry.set('rules', 'it', { when: { topic: 'fall' }, alert: [{ to: ['*'] }], webhook: 'http://localhost' })
  core.registry.set('archive', 'site', {})
  new Archive(core, () => storeInto([]))
  void new Discovery(core).start()
  void new Watches(core).open(['menu'], undefined, 'own')
  for (let turn = 0; turn < 10; turn++) await new Promise(setImmediate).then(() => site.run(1000))
  expect(asked().map(({ topic }) => topic)).toEqual(
    expect.arrayContaining(['fall', 'menu', 'waypost/button/#', 'waypost/reading/+']),
  )
  expect(asked().filter(({ local }) => !local)).toEqual([])
})

test("the archive keeps other sites' messages only with sites: all, and its own once across the change", async () => {
  const { site, core, relay, advertise } = home()
  advertise('fall')
  const kept = []
  new Archive(core, () => storeInto(kept))
  for (const sites of ['own', 'all']) {
    core.registry.set('archive', 'site', { topics: ['fall'], sites })
    site.run(2000).publish('lounge', 'fall', `here, ${sites}`)
    relay('fall', `far, ${sites}`)
    for (let turn = 0; turn < 3; turn++) await new Promise(setImmediate).then(() => site.run(1000))
  }
  expect(kept.map(({ payload }) => Buffer.from(payload).toString()).sort()).toEqual([
    'far, all',
    'here, all',
    'here, own',
  ])
})

test("another site's retained message neither hides nor clears the site's own, and shows where there is none", () => {
  const { site, core, relay, advertise } = home()
  advertise('state/x')
  site.client('keen').connect('hall').subscribe('state/#', 1)
  site.publish('hall', 'state/kept', 'ours', 1, true).publish('hall', 'state/cleared', 'ours', 1, true)
  core.publish({ topic: 'state/volatile', body: Buffer.from('ours'), qos: 1, retain: true, volatile: true })
  site.settle()
  for (const level of ['kept', 'volatile', 'later', 'free']) relay(`state/${level}`, 'theirs', { retain: true })
  relay('state/cleared', '', { retain: true })
  site.publish('hall', 'state/later', 'ours', 1, true).settle()
  const late = site.client('late').connect('hall').subscribe('state/#', 1)
  site.settle()
  expect(late.arrivals.map(({ topic, payload }) => `${topic} ${payload}`).sort()).toEqual([
    'state/cleared ours',
    'state/free theirs',
    'state/kept ours',
    'state/later ours',
    'state/volatile ours',
  ])
  expect(core.retained.get('state/free')).toBeUndefined()
})

test('an object is followed in another site, until this site has a device of that name', () => {
  const { site, core, relay, advertise } = home()
  advertise('waypost/location/x')
  core.tracking.watch('tag')
  site.settle()
  const location = { lat: 1, lon: 2 }
  const move = () => relay('waypost/location/tag', JSON.stringify({ ...location, source: 'gps' }), { location })
  move()
  expect(core.tracker.locate('tag')).toMatchObject(location)
  core.registry.set('devices', 'tag', { address: 'aa:bb:cc:dd:ee:ff' })
  move()
  expect(core.tracker.locate('tag')).toBeUndefined()
})

test('the mark of a relayed message is read back from the disk', () => {
  const { site, relay } = home()
  relay('fall', 'x')
  site.settle().crash('top').start('top').run(1000)
  const { log } = site.gateway('top').core
  const read = []
  for (const origin of log.origins()) log.read(origin, 0, ({ entries }) => read.push(...entries))
  site.run(1000)
  expect(read.find(({ topic }) => topic === 'fall').extras).toEqual({ relayed: { origin: 'hall@far', seq: 1 } })
})
