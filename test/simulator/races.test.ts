import { expect, test } from 'vitest'
import { simulate } from '../../simulator/simulation.ts'

test.each(['trailer', 'van'])('a subscription resumed at the %s before its SUBACK does not replay history', (next) => {
  const fleet = simulate({ mesh: ['depot', 'office'], uplinks: { van: 'depot', trailer: 'van' } })
  fleet.publish('office', 'alarm/fire', 'old').run(2000)
  const handset = fleet.client('handset').connect('van')
  fleet.run(100).stall('depot', 'office').waits = false

  handset.subscribe('alarm/#')
  fleet.run(10)
  handset.connect(next)
  fleet.run(100).heal().run(1000).waits = true
  fleet.publish('office', 'alarm/fire', 'new').settle()

  expect(handset.received).toEqual(['new'])
})

test.each(['van', 'trailer'])(
  'a silent gateway does not make a subscription from the %s replay what others had',
  (from) => {
    const fleet = simulate({ mesh: ['depot', 'office'], uplinks: { van: 'depot', trailer: 'van' } })
    fleet.publish('office', 'alarm/fire', 'long ago').publish('depot', 'alarm/fire', 'long ago').run(2000)
    const handset = fleet.client('handset').connect(from)
    fleet.publish('depot', 'alarm/fire', 'old').run(100).stall('depot', 'office').waits = false

    handset.subscribe('alarm/#')
    fleet.run(10)
    handset.connect('depot')
    fleet.run(1500).heal().waits = true
    fleet.publish('depot', 'alarm/fire', 'new').settle()

    expect(handset.received).toEqual(['new'])
  },
)

test('a clean start covers both sides of a partition that its gateway has heard from', () => {
  const home = simulate({ mesh: ['hall', 'lounge', 'stairs'], relaying: false })
  const handset = home.client('handset').connect('stairs').subscribe('alarm/#')
  home.run(1000).cut('lounge', 'stairs')
  handset.connect('lounge').connect('stairs')
  home.run(200)

  handset.connect('hall', { cleanStart: true })
  home.heal().settle().publish('hall', 'alarm/fire', 'unwanted').settle()

  expect(handset.received).toEqual([])
})

test('a gap is in the log by the time that its client is told', () => {
  const home = simulate({ mesh: ['hall'], settings: { buffers: { messages: 1, sizeBytes: 1e6, ageMs: 1e6 } } })
  const handset = home.client('handset').connect('hall').subscribe('$me/notices').subscribe('job').disconnect()
  home.publish('hall', 'job', 'one').publish('hall', 'job', 'two')

  handset.connect('hall')
  home.run(50).crash('hall')

  expect(JSON.parse(handset.received[0])).toMatchObject({ type: 'gap', count: 1 })
  expect(home.logs.map(({ message }) => message)).toContainEqual(expect.stringContaining('A gap for client "handset"'))
})

test('a version that is resumed a second time, across a cut, does not share QoS 2 packet ids with the first', () => {
  const fleet = simulate({ mesh: ['depot'], uplinks: { van: 'depot' } })
  const handset = fleet.client('handset').connect('van').subscribe('job', 2).connect('depot')
  fleet.cut('van', 'depot')
  handset.connect('van')
  fleet.publish('van', 'other', 'connects the publisher').run(100).waits = false

  // The handset leaves with the packet id still held.
  fleet.publish('van', 'job', 'one', 2)
  fleet.timeline.run(1000, () => handset.received.length > 0)
  fleet.waits = true
  handset.connect('depot')
  fleet.publish('depot', 'job', 'two', 2).run(1000).heal().settle()

  expect(new Set(handset.received)).toEqual(new Set(['one', 'two']))
})

test('a relay that has lost entries in a crash does not vouch for what it passed on before a filter was added', () => {
  const fleet = simulate({ mesh: ['depot', 'office'], uplinks: { van: 'depot' } })
  fleet.publish('office', 'job', 'too early').publish('office', 'door', 'too early').run(2000)
  fleet.client('watcher').connect('van').subscribe('door')
  const handset = fleet.client('handset').connect('depot').subscribe('job').disconnect()
  fleet.run(10_000).fillDisk('depot', true)

  // The van's new filter is still on its way when the depot dies.
  fleet.tap = (message, from) =>
    message.type === 'want' && from === 'van' ? { ...message, version: 0, add: [] } : undefined
  handset.connect('van')
  fleet.publish('office', 'job', 'one').publish('office', 'door', 'open').run(50).tap = undefined
  fleet.crash('depot').fillDisk('depot', false).cut('depot', 'office').start('depot').run(3000)
  fleet.heal().settle()

  expect(handset.received).toEqual(['one'])
})

test('a clean start that the client gave up on does not wipe what it has subscribed to elsewhere since', () => {
  const home = simulate({ mesh: ['hall', 'lounge'] })
  const handset = home.client('handset').connect('hall')
  // A gateway that has just started holds a CONNECT back until its links are up.
  home.cut('hall', 'lounge').crash('lounge').start('lounge').waits = false
  handset.connect('lounge', { cleanStart: true })
  home.run(20).waits = true
  handset.connect('hall').subscribe('alarm/#')
  home.heal().settle()

  handset.connect('hall')
  home.publish('hall', 'alarm/fire', 'one').settle()

  expect(handset.received).toEqual(['one'])
})

test('a QoS 2 packet id that was released across a partition is no reason to drop its next use', () => {
  const home = simulate({ mesh: ['hall', 'lounge'] })
  const desk = home.client('desk').connect('hall').subscribe('job', 2)
  const handset = home.client('handset').connect('hall').subscribe('news')
  handset.reusesPacketIds = true
  home.run(1000).cut('hall', 'lounge').waits = false
  handset.publish('job', 'one', 2)
  while (handset.unacknowledged > 0 && !home.history.some(({ type }) => type === 'puback')) home.run(0.1)
  home.waits = true
  handset.connect('lounge')
  home.run(1000)

  handset.connect('hall').publish('job', 'two', 2)
  home.heal().settle()

  expect(desk.received).toEqual(['one', 'two'])
})

test.each(['hall', 'lounge'])('a session made at the %s after both halves of a split have ended one lasts', (at) => {
  const home = simulate({ mesh: ['hall', 'lounge'] })
  const handset = home.client('handset').connect('hall').disconnect()
  const endAt = (gateway) => handset.connect(gateway, { cleanStart: true, expiryMs: 0 }).disconnect()
  home.run(1000).cut('hall', 'lounge').run(100)
  endAt('lounge')
  handset.connect('hall').disconnect()
  endAt('hall')
  home.heal().settle()

  handset.connect(at).subscribe('alarm/#').disconnect()
  home.run(1000).publish('hall', 'alarm/fire', 'one').run(1000)
  handset.connect(at === 'hall' ? 'lounge' : 'hall')
  home.settle()

  expect(handset.received).toEqual(['one'])
})

const chain = { mesh: ['depot', 'office'], uplinks: { van: 'depot', trailer: 'van' }, delayBetween: () => 40 }

test('a clean start ends a session that was made far away a moment ago', () => {
  const fleet = simulate(chain)
  const handset = fleet.client('handset').connect('office')
  fleet.waits = false
  handset.subscribe('alarm/#')
  fleet.run(10).waits = true

  handset.connect('trailer', { cleanStart: true }).subscribe('door/#')
  fleet.settle().publish('trailer', 'alarm/fire', 'unwanted').publish('trailer', 'door/front', 'wanted').settle()

  expect(handset.received).toEqual(['wanted'])
})

test('a session is found far away as soon as its CONNACK has come', () => {
  const handset = simulate(chain).client('handset').connect('office')

  expect(handset.connect('trailer').sessionPresent).toBe(true)
})

test('a clean start that was given up does not wipe a session at a gateway that falls silent', () => {
  const fleet = simulate({ mesh: ['depot'], uplinks: { van: 'depot' }, delayBetween: () => 40 })
  const handset = fleet.client('handset').connect('van')
  // The depot hears of the later connection, but its own claim never arrives.
  fleet.run(1000).stallOneWay('depot', 'van').waits = false
  handset.connect('depot', { cleanStart: true })
  fleet.run(4).waits = true
  handset.connect('van', { cleanStart: true }).subscribe('alarm/#').disconnect()
  fleet.run(1000).heal().settle()

  handset.connect('van')
  fleet.publish('van', 'alarm/fire', 'one').settle()

  expect(handset.received).toEqual(['one'])
})

test('a client that comes back before its SUBACK does not get what was published before it subscribed', () => {
  const fleet = simulate({ mesh: ['depot', 'office', 'yard'], uplinks: { van: 'depot' } })
  for (const gateway of ['office', 'van']) fleet.publish(gateway, 'alarm/fire', 'long ago')
  const handset = fleet.client('handset').connect('depot')
  fleet.run(12_000).stall('van', 'depot').publish('office', 'alarm/fire', 'old').waits = false
  handset.subscribe('alarm/#')
  fleet.run(50)
  handset.connect('yard')
  fleet.run(20)
  handset.connect('depot')
  fleet.run(2000).heal().settle()

  expect(handset.received).toEqual([])
})

test.each([1, 2, 3, 4])(
  'no gap is reported for what history let go of before a subscription began (seed %i)',
  (seed) => {
    const settings = { history: { sizeBytes: 1, ageMs: 1000 }, tailBytes: 1 }
    const fleet = simulate({ mesh: ['depot'], uplinks: { van: 'depot' }, settings, seed, linkDelayMs: 20 })
    const handset = fleet.client('handset').connect('van').subscribe('$me/notices')
    // A topic's first messages are pinned for a minute.
    for (let count = 0; count < 8; count++) fleet.run(10_000).publish('depot', 'alarm/fire', 'earlier', 1, true)
    fleet.publish('depot', 'alarm/fire', '', 1, true).publish('depot', 'alarm/fire', 'old')

    handset.subscribe('alarm/#')
    fleet.settle()

    expect(handset.received).toEqual([])
  },
)

test("a copy's buffer that has overflowed is no gap while history has the messages", () => {
  const buffers = { messages: 2, sizeBytes: 1e6, ageMs: 1e6 }
  const home = simulate({ mesh: ['hall', 'lounge', 'stairs'], settings: { buffers, tailBytes: 1 } })
  const handset = home.client('handset').connect('hall').subscribe('job').subscribe('$me/notices').disconnect()
  const jobs = Array.from({ length: 25 }, (_, index) => `job ${index}`)
  home.run(1000).crash('hall')
  for (const job of jobs) home.publish('stairs', 'job', job)

  handset.connect('lounge')
  home.settle()

  const notices = handset.arrivals
    .filter(({ topic }) => topic === '$me/notices')
    .map(({ payload }) => JSON.parse(payload))
  expect(notices.filter(({ cause }) => cause === 'missing')).toEqual([])
  expect(notices.reduce((sum, { count }) => sum + count, handset.received.length - notices.length)).toBe(jobs.length)
})

test('an older CONNECT that was held back does not hide a later connection from a clean start', () => {
  const home = simulate({ mesh: ['hall', 'lounge', 'stairs'] })
  const handset = home.client('handset').connect('hall')
  // A gateway that has just started holds each CONNECT back until its links are up.
  home.crash('stairs').run(6000).crash('lounge').start('lounge').run(1000).waits = false
  handset.connect('lounge')
  home.run(100)
  handset.connect('lounge', { cleanStart: true })
  home.run(100).waits = true
  handset.connect('hall', { cleanStart: true }).subscribe('alarm/#')
  home.start('stairs').settle()

  handset.connect('hall')
  home.publish('hall', 'alarm/fire', 'one').settle()

  expect(handset.received).toEqual(['one'])
})

test('no gap is reported while a slow gateway keeps a subscription from knowing where it begins', () => {
  const settings = { history: { sizeBytes: 1, ageMs: 1000 }, tailBytes: 1 }
  const home = simulate({ mesh: ['hall', 'lounge', 'stairs'], settings })
  const handset = home.client('handset').connect('hall').subscribe('$me/notices')
  for (let count = 0; count < 8; count++) {
    home.run(10_000)
    for (const gateway of ['lounge', 'stairs']) home.publish(gateway, 'alarm/fire', 'earlier', 1, true)
  }
  home.run(2000).stall('hall', 'stairs')
  home.publish('lounge', 'alarm/fire', '', 1, true).publish('lounge', 'alarm/fire', 'old')

  handset.subscribe('alarm/#')
  home.heal().settle()

  expect(handset.received).toEqual([])
})

test('a message in flight survives a handover to a gateway that has it in memory but no longer on disk', () => {
  const settings = { history: { sizeBytes: 1, ageMs: 1000 }, tailBytes: 20_000 }
  const home = simulate({ mesh: ['hall', 'lounge'], settings })
  home.client('watcher').connect('lounge').subscribe('job')
  const handset = home.client('handset').connect('hall').subscribe('job')
  home.publish('hall', 'job', 'one').run(1000)
  handset.drop()
  home.publish('hall', 'job', 'two').run(3000)

  // With no room in its window, it is sent nothing.
  handset.connect('lounge', { window: 0 }).disconnect()
  home.run(2000).publish('lounge', 'other', 'x'.repeat(30_000)).run(2000)
  handset.connect('lounge')
  home.settle()

  expect(handset.received).toEqual(['one', 'two'])
})

test('a QoS 0 message that went out just before a crash is not reported as a gap', () => {
  const home = simulate({ mesh: ['hall'] })
  const handset = home.client('handset').connect('hall').subscribe('job').subscribe('$me/notices')
  handset.connect('hall', { window: 0 })
  home.publish('hall', 'job', 'one').publish('hall', 'job', 'two', 0).run(100)
  // This saves the session while both still wait.
  handset.connect('hall')
  home.run(50).crash('hall').start('hall')

  handset.connect('hall')
  home.settle()

  expect(new Set(handset.received)).toEqual(new Set(['one', 'two']))
})

test("no gap is reported at a handover for where a copy's new subscription first seemed to begin", () => {
  const settings = { history: { sizeBytes: 1, ageMs: 1000 }, tailBytes: 1 }
  const home = simulate({ mesh: ['hall', 'lounge'], settings })
  const handset = home.client('handset').connect('hall').subscribe('$me/notices').subscribe('job')
  for (let count = 0; count < 8; count++) {
    home.run(10_000)
    for (const topic of ['job', 'alarm/fire']) home.publish('lounge', topic, 'earlier', 1, true)
  }
  home.publish('lounge', 'alarm/fire', '', 1, true).run(2000)
  // The hall does not hear how far the lounge has got.
  home.tap = (message) => (message.type === 'batch' ? { ...message, progress: [] } : undefined)
  home.publish('lounge', 'alarm/fire', 'old').publish('lounge', 'other', 'pushes it out of memory')

  handset.subscribe('alarm/#').connect('lounge')
  home.settle()

  expect(new Set(handset.received)).toEqual(new Set(['earlier']))
})

test.each([
  ['a member', { mesh: ['hall', 'next'] }],
  ['a van', { mesh: ['hall'], uplinks: { next: 'hall' } }],
])('what enters during a handover to %s is no gap, though history has let go of it', (_, layout) => {
  const home = simulate({ ...layout, settings: { history: { sizeBytes: 1, ageMs: 1000 }, tailBytes: 1 } })
  const handset = home.client('handset').connect('hall').subscribe('job').subscribe('$me/notices')
  // A topic's first messages are pinned for a minute.
  for (let count = 0; count < 8; count++) home.run(10_000).publish('hall', 'job', 'earlier')
  home.run(100).stallOneWay('hall', 'next').waits = false
  handset.connect('next')
  // The hall has made its offer, and only its retired version wants the message.
  home.run(50).publish('hall', 'job', 'one').run(20).publish('hall', 'other', 'pushes it out of memory')
  home.run(50).heal().settle()

  expect(handset.received.filter((payload) => payload !== 'earlier')).toEqual(['one'])
})

test('a session that returns from a van is told of no gap in what the link would have kept for it', () => {
  const settings = { history: { sizeBytes: 1, ageMs: 1000 }, tailBytes: 1 }
  const fleet = simulate({ mesh: ['depot'], uplinks: { van: 'depot' }, settings })
  const handset = fleet.client('handset').connect('van').subscribe('job').subscribe('$me/notices')
  // A topic's first messages are pinned for a minute.
  for (let count = 0; count < 8; count++) fleet.run(10_000).publish('depot', 'job', 'earlier')
  // The van does not hear of these until the next heartbeat, so the session is behind them when it comes back.
  fleet.run(100).publish('depot', 'other', 'one').publish('depot', 'other', 'two')

  handset.connect('depot')
  fleet.settle()

  expect(handset.received.filter((payload) => payload !== 'earlier')).toEqual([])
})

test('no gap is reported for what reached a retired version just after its offer', () => {
  const settings = { history: { sizeBytes: 1, ageMs: 1000 }, tailBytes: 1 }
  const delayBetween = (a, b) => (a === 'van' ? 10 : b === 'office' ? 100 : 10)
  const fleet = simulate({ mesh: ['depot', 'office'], uplinks: { van: 'depot' }, settings, delayBetween })
  const handset = fleet.client('handset').connect('office').subscribe('alarm/#').subscribe('$me/notices')
  // A topic's first messages are pinned for a minute.
  for (let count = 0; count < 8; count++) fleet.run(10_000).publish('van', 'alarm/fire', 'earlier')
  fleet.run(1000).waits = false

  handset.connect('van')
  fleet.run(20).publish('van', 'alarm/fire', 'one').run(60).publish('van', 'job', 'other').settle()

  expect(handset.received.slice(8)).toEqual(['one'])
})
