import { expect, test } from 'vitest'
import { simulate } from '../../simulator/simulation.ts'
import { forgetful, site } from './roaming-site.ts'

const HOME = ['hall', 'lounge', 'stairs']
const texts = (count, from = 0) => Array.from({ length: count }, (_, index) => `${from + index}`)
const secondCopyAt = (home, name) => home.gateway(name).core.health.figures().secondCopy
const held = (home, name, of) => home.gateway(name).core.overlay.secondCopies.kept.of(`${of}@0`)

function awayHandset(home, at = 'hall') {
  const handset = home.client('handset').connect(at).subscribe('alarm/#').subscribe('$me/notices').drop()
  home.run(1000)
  return handset
}

function publishAll(home, at, payloads) {
  for (const payload of payloads) home.publish(at, 'alarm/fire', payload)
  return home
}

test.each([
  ['its keeper', 'lounge'],
  ['a third member', 'stairs'],
])('a gateway is destroyed as it acknowledges, and never returns: the handset gets all at %s', (_, next) => {
  const home = site({ mesh: HOME })
  const handset = awayHandset(home)
  publishAll(home, 'hall', texts(200)).wipe('hall')

  handset.connect(next)
  home.run(7000)
  expect(handset.received).toEqual(texts(200))
})

test('its replacement serves the handset, and has the copies before the keeper is destroyed in turn', () => {
  const home = site({ mesh: HOME })
  const handset = awayHandset(home)
  publishAll(home, 'hall', texts(20))
  for (const name of [...HOME, 'hall']) home.wipe(name).start(name).settle()

  handset.connect('hall')
  home.settle()
  expect(handset.received).toEqual(texts(20))
  for (const name of HOME) expect(secondCopyAt(home, name)).toMatchObject({ complete: true })
})

test('what had not reached a connected handset comes from the copy', () => {
  const home = site({ mesh: HOME })
  const handset = home.client('handset').connect('stairs').subscribe('alarm/#')
  home.publish('hall', 'alarm/fire', 'first').run(1000).stall('hall', 'stairs')
  home.publish('hall', 'alarm/fire', 'second').publish('hall', 'alarm/new-topic', 'third').wipe('hall').settle()
  expect(handset.received).toEqual(['first', 'second', 'third'])
})

test('a copy stays past history for as long as its origin pins it, and no gap is reported', () => {
  const home = site({ mesh: HOME, settings: forgetful })
  const handset = awayHandset(home)
  publishAll(home, 'hall', texts(20)).publish('hall', 'door/front', 'for nobody').run(60_000)
  home.crash('lounge').start('lounge').settle().wipe('hall').start('hall').run(60_000)

  handset.connect('stairs')
  home.settle()
  expect(handset.received).toEqual(texts(20))
})

test('the keeper lets go of what its origin has let go of', () => {
  const home = site({ mesh: HOME, settings: forgetful })
  const stored = () => {
    const found = []
    home.gateway('lounge').core.log.readStored('hall@0', 0, 1e9, ({ entries }) => found.push(...entries))
    home.run(100)
    return found.map(({ topic }) => topic)
  }
  const handset = awayHandset(home)
  home.publish('hall', 'alarm/fire', 'owed').publish('hall', 'door/front', 'for nobody').run(2000)
  home.publish('lounge', 'door/back', 'for nobody').run(60_000)
  expect(stored()).toEqual(['alarm/fire'])

  handset.connect('hall')
  home.run(3_700_000)
  expect(stored()).toEqual([])
})

test('a silent keeper is passed over in a quarter of a second, and fetches what it missed', () => {
  const home = site({ mesh: HOME })
  const handset = awayHandset(home)
  home.publish('hall', 'alarm/fire', '0').stall('lounge')
  const askedMs = home.timeline.nowMs
  home.publish('hall', 'alarm/fire', '1')
  expect(home.timeline.nowMs - askedMs).toBeGreaterThan(250)
  expect(home.timeline.nowMs - askedMs).toBeLessThan(300)
  expect(secondCopyAt(home, 'hall')).toEqual({ at: 'stairs', complete: false })

  publishAll(home, 'hall', texts(5, 2)).run(10_000).heal().settle()
  expect(secondCopyAt(home, 'hall')).toEqual({ at: 'lounge', complete: true })
  expect(held(home, 'stairs', 'hall')).toBeUndefined()
  home.wipe('hall')
  handset.connect('stairs')
  home.settle()
  expect(handset.received).toEqual(texts(7))
})

test('copies at a keeper and its stand-in are put together in order', () => {
  const home = site({ mesh: HOME })
  const handset = awayHandset(home)
  publishAll(home, 'hall', texts(3)).run(2000).crash('lounge')
  publishAll(home, 'hall', texts(3, 3)).wipe('hall').start('hall').settle()
  handset.connect('stairs')
  home.settle().start('lounge').settle()
  expect(handset.received).toEqual(texts(6))
})

test('a replacement waits for a keeper that it has never met', () => {
  const home = site({ mesh: HOME })
  const handset = awayHandset(home)
  publishAll(home, 'hall', texts(3)).run(2000).crash('lounge')
  publishAll(home, 'hall', texts(3, 3)).wipe('hall').start('hall').settle()
  handset.connect('hall')
  home.settle().start('lounge').settle()
  expect(handset.received).toEqual(texts(6))
})

test('when the keeper stays away, all that it held is copied again', () => {
  const home = site({ mesh: HOME })
  const handset = awayHandset(home)
  publishAll(home, 'hall', texts(3))
  publishAll(home, 'lounge', texts(3, 3)).wipe('lounge').settle()
  expect(secondCopyAt(home, 'hall')).toEqual({ at: 'stairs', complete: false, singlyHeld: ['lounge'] })

  home.run(310_000)
  expect(secondCopyAt(home, 'hall')).toEqual({ at: 'stairs', complete: true })
  home.wipe('stairs').start('stairs').settle().wipe('hall')
  handset.connect('stairs')
  home.settle()
  expect(handset.received.toSorted()).toEqual(texts(6))
})

test('a gateway that is alone acknowledges alone, says so, and has it copied later', () => {
  const home = site({ mesh: ['hall', 'lounge'] })
  const handset = awayHandset(home)
  publishAll(home.crash('lounge'), 'hall', texts(3))
  expect(secondCopyAt(home, 'hall')).toMatchObject({ at: null, complete: false })

  home.start('lounge').settle().wipe('hall')
  handset.connect('lounge')
  home.settle()
  expect(handset.received).toEqual(texts(3))
})

test('a member whose disk fails keeps no copies', () => {
  const home = simulate({ mesh: HOME })
  const handset = awayHandset(home)
  home.fillDisk('lounge', true).publish('hall', 'alarm/fire', '0').run(3000)
  publishAll(home, 'hall', texts(3, 1))
  expect(secondCopyAt(home, 'hall').at).toBe('stairs')

  home.fillDisk('lounge', false).settle().wipe('hall')
  handset.connect('stairs')
  home.settle()
  expect(handset.received).toEqual(texts(4))
})

test('a loss of both copies is told as a gap', () => {
  const home = site({ mesh: HOME })
  const handset = awayHandset(home)
  publishAll(home, 'hall', texts(3)).run(2000).wipe('lounge').wipe('hall').start('lounge').start('hall').settle()
  handset.connect('stairs')
  home.settle()
  expect(handset.received.map((text) => JSON.parse(text))).toMatchObject([{ type: 'gap', cause: 'missing' }])
})

test('a van gets from the copy what its destroyed parent had kept for it', () => {
  const home = site({ mesh: HOME, uplinks: { van: 'hall' } })
  const handset = home.client('handset').connect('van').subscribe('alarm/#').subscribe('$me/notices')
  home.publish('hall', 'alarm/fire', '0').run(2000).cut('van')
  publishAll(home, 'hall', texts(5, 1)).wipe('hall').start('hall').heal().run(30_000)
  expect(handset.received).toEqual(texts(6))
})

test('a van gets a new topic that only the second copy has brought to its parent', () => {
  const home = site({ mesh: HOME, uplinks: { van: 'stairs' } })
  const handset = home.client('handset').connect('van').subscribe('job/#')
  home.run(2000).crash('stairs').publish('hall', 'job/new', 'go').run(2000).wipe('hall').start('stairs').settle()
  expect(handset.received).toEqual(['go'])
})

test("a van gets a destroyed member's retained message", () => {
  const home = site({ mesh: HOME, uplinks: { van: 'stairs' } })
  home.publish('hall', 'menu/today', 'soup', 1, true).wipe('hall').start('hall').settle()
  const handset = home.client('handset').connect('van').subscribe('menu/#')
  home.run(1000)
  expect(handset.received).toEqual(['soup'])
})

test("a session that a van made anew while its parent was destroyed is merged with the old one's replica", () => {
  const home = site({ mesh: HOME, uplinks: { van: 'hall' } })
  const handset = awayHandset(home)
  publishAll(home, 'hall', texts(3)).wipe('hall').run(6000)
  handset.connect('van')
  expect(handset.sessionPresent).toBe(false)
  home.start('hall').run(30_000)
  expect(handset.received).toEqual(texts(3))
})

test.each([
  ['replaced', (home) => home.start('hall')],
  ['removed', (home) => home.gateway('lounge').core.registry.set('removals', 'hall', { by: 'lounge' })],
])('the will left at a gateway that is %s is published once', (_, then) => {
  const home = site({ mesh: HOME })
  const desk = home.client('desk').connect('stairs').subscribe('gone/#', 2)
  const will = (payload) => ({ cleanStart: true, expiryMs: 0, will: { topic: 'gone/x', payload } })
  home.client('polite').connect('hall', will('left')).disconnect()
  home.client('sensor').connect('hall', will('fell'))
  then(home.wipe('hall').settle())
  home.settle()
  expect(desk.received).toEqual(['fell'])
})

test("a $share group's backlog outlives its gateway", () => {
  const home = site({ mesh: HOME })
  const workers = ['one', 'two'].map((id) => home.client(id).connect('hall').subscribe('$share/crew/alarm/#'))
  for (const worker of workers) worker.disconnect()
  publishAll(home.run(2000), 'hall', texts(6)).wipe('hall').settle()
  for (const worker of workers) worker.connect('stairs')
  home.settle()
  expect(new Set(workers.flatMap(({ received }) => received))).toEqual(new Set(texts(6)))
})

test('a handset is told of what its buffer dropped at a gateway that was then destroyed', () => {
  const home = site({ mesh: HOME, settings: { buffers: { messages: 3, sizeBytes: 1e6, ageMs: 1e9 } } })
  const handset = awayHandset(home)
  publishAll(home.run(16_000), 'hall', texts(6)).run(3000).wipe('hall').settle()
  handset.connect('stairs')
  home.settle()
  expect(handset.received.filter((text) => !text.includes('"gap"'))).toEqual(texts(3, 3))
  expect(handset.received.some((text) => text.includes('"gap"'))).toBe(true)
})

test('a new subscription at a replacement does not get the history of the gateway that it replaced', () => {
  const home = site({ mesh: HOME })
  publishAll(home, 'hall', texts(3)).wipe('hall').start('hall').settle()
  const handset = home.client('handset').connect('hall').subscribe('alarm/#').connect('lounge')
  home.publish('hall', 'alarm/fire', 'new').settle()
  expect(handset.received).toEqual(['new'])
})

test.each([
  ['is away', (home) => home],
  ['has been replaced', (home) => home.start('hall')],
])('the past of a gateway that %s comes from the copy', (_, then) => {
  const home = site({ mesh: HOME })
  then(publishAll(home, 'hall', texts(5)).wipe('hall')).settle()
  const handset = home.client('handset').connect('stairs').subscribe('$past/3/alarm/#')
  home.settle()
  expect(handset.received).toEqual(texts(3, 2))
})

test.each(['3', '1h'])("$past/%s has a replaced gateway's messages across an uplink, either way", (bound) => {
  const home = site({ meshes: [HOME, ['cab', 'load', 'trailer']], uplinks: { cab: 'lounge' } })
  for (const name of ['hall', 'trailer']) {
    for (const text of texts(3)) home.publish(name, `${name}/door`, text)
    home.settle().wipe(name).start(name).settle()
  }
  const readers = [
    ['cab', 'hall'],
    ['load', 'hall'],
    ['lounge', 'trailer'],
    ['stairs', 'trailer'],
  ].map(([at, of]) => home.client(at).connect(at).subscribe('$me/notices').subscribe(`$past/${bound}/${of}/#`))
  home.settle()
  expect(readers.map(({ received }) => received)).toEqual(readers.map(() => texts(3)))
})

test('what a lone child had sent stays in the past of its parent when it is replaced', () => {
  const home = site({ mesh: HOME, uplinks: { van: 'hall' } })
  home.client('desk').connect('hall').subscribe('alarm/#')
  publishAll(home.settle(), 'van', texts(3)).settle().wipe('van').start('van').settle()
  const readers = ['hall', 'lounge'].map((at) => home.client(at).connect(at).subscribe('$past/5/alarm/#'))
  home.settle()
  expect(readers.map(({ received }) => received)).toEqual([texts(3), texts(3)])
})

test('the copies of a lost gateway go once no session can be owed them', () => {
  const buffers = { messages: 1000, sizeBytes: 1e6, ageMs: 600_000 }
  const home = site({ mesh: HOME, settings: { ...forgetful, buffers } })
  publishAll(home, 'hall', texts(3)).wipe('hall').start('hall').settle()
  expect(HOME.filter((name) => held(home, name, 'hall')).length).toBeGreaterThan(1)

  home.run(700_000)
  expect(HOME.filter((name) => held(home, name, 'hall'))).toEqual([])
})

test.each([
  ['is cut', (home) => home.cut('lounge', 'ward')],
  ['stays silent', (home) => home],
])("a van's catch-up goes on when the link that takes it from its parent to the keeper %s", (_, then) => {
  const home = site({ mesh: [...HOME, 'ward'], uplinks: { van: 'ward' } })
  const handset = awayHandset(home)
  publishAll(home.run(2000), 'hall', texts(3)).run(2000).wipe('hall').settle().stall('lounge', 'ward')
  handset.connect('van')
  then(home.run(1200)).run(10_000)
  expect(handset.received).toEqual(texts(3))
})

test("a replacement that has yet to meet a member does not hide that one's topics from its child", () => {
  const home = site({ mesh: HOME, uplinks: { van: 'hall' }, relaying: false })
  const handset = awayHandset(home)
  publishAll(home, 'lounge', texts(3)).run(1000).wipe('hall').cut('lounge').run(1000).start('hall').run(2000)

  handset.connect('van')
  home.run(3000).heal().settle()

  expect(handset.received).toEqual(texts(3))
})
