import { expect, test } from 'vitest'
import { WINDOW_BYTES } from '../../gateway/overlay/relay/circuit-frames.ts'
import { check } from '../../simulator/checker.ts'
import { NOTICE_MS } from '../../simulator/checker-detours.ts'
import { evidenceOf } from '../../simulator/run-seed.ts'
import { simulate } from '../../simulator/simulation.ts'

const three = ['hall', 'lounge', 'stairs']
const five = ['a', 'b', 'c', 'd', 'e']
const CHANGE_OVER_MS = 100
const breakages = ['cut', 'stall', 'stallOneWay']

const pairsOf = (names) => names.flatMap((a, index) => names.slice(index + 1).map((b) => [a, b]))
const coreOf = (site, name) => site.gateway(name).core
const linkOf = (site, from, to) =>
  coreOf(site, from)
    .overlay.linkFigures()
    .find(({ name }) => name === to)
const numbers = (count) => Array.from({ length: count }, (_, index) => String(index))

/** The relays of a link that is up, or `direct`. */
function wayOf(site, from, to) {
  const link = linkOf(site, from, to)
  return link?.up ? (link.via?.join() ?? 'direct') : 'down'
}

function ownerChanges(site) {
  const changes = []
  for (const [name, { core }] of site.gateways) core.mesh.onOwnersChange(() => changes.push(name))
  return changes
}

test.each(breakages)('after a %s, the link goes through the third member, and all three say so', (how) => {
  const site = simulate({ mesh: three })
  site[how]('hall', 'stairs').run((how === 'cut' ? 0 : NOTICE_MS) + CHANGE_OVER_MS)

  expect([wayOf(site, 'hall', 'stairs'), wayOf(site, 'stairs', 'hall')]).toEqual(['lounge', 'lounge'])
  expect(coreOf(site, 'lounge').overlay.figures().relaying).toEqual([['hall', 'stairs']])
  const changes = ownerChanges(site)
  site.run(60_000)
  expect(changes).toEqual([])
  for (const name of numbers(20)) expect(new Set(three.map((at) => coreOf(site, at).mesh.ownerOf(name))).size).toBe(1)
})

test('a chain whose other links were never up carries messages and sessions from end to end', () => {
  const neverLinked = pairsOf(five).filter(([a, b]) => five.indexOf(b) > five.indexOf(a) + 1)
  const site = simulate({ mesh: five, neverLinked }).run(1000)
  expect([wayOf(site, 'a', 'e'), wayOf(site, 'e', 'a')]).toEqual(['b,c,d', 'd,c,b'])

  const handset = site.client('handset').connect('a').subscribe('alarm/#').drop()
  site.publish('e', 'alarm/fire', 'one')
  handset.connect('e')
  site.publish('a', 'alarm/fire', 'two').run(500)
  expect(handset.received).toEqual(['one', 'two'])
})

test.each(['crash', 'stop', 'stall'])('another member takes over from a relay after its %s', (how) => {
  const site = simulate({ mesh: ['a', 'b', 'c', 'd'] })
    .cut('a', 'd')
    .run(1000)
  const handset = site.client('handset').connect('d').subscribe('count')
  const relay = wayOf(site, 'a', 'd')
  site
    .publish('a', 'count', '0')
    [how](relay)
    .publish('a', 'count', '1')
    .run(NOTICE_MS + 2 * CHANGE_OVER_MS)

  expect(wayOf(site, 'a', 'd')).toBe(relay === 'b' ? 'c' : 'b')
  expect(handset.received).toEqual(['0', '1'])
})

test.each([1, 2, 3, 4, 5])('a link moves back under traffic, with no loss at QoS 0 and no new owners (%i)', (seed) => {
  const site = simulate({ mesh: three, seed, linkDelayMs: 40 }).cut('hall', 'stairs').run(1000)
  const ends = ['hall', 'stairs']
  const readers = ends.map((name, index) =>
    site
      .client(name)
      .connect(name)
      .subscribe(`from/${ends[1 - index]}`, 0),
  )
  const send = (payload) => {
    for (const name of ends) coreOf(site, name).publish({ topic: `from/${name}`, body: Buffer.from(payload), qos: 0 })
  }
  const changes = ownerChanges(site)
  site.heal()
  for (const payload of numbers(300)) {
    send(payload)
    site.run(5)
  }
  site.run(1000)

  expect([wayOf(site, 'hall', 'stairs'), wayOf(site, 'stairs', 'hall')]).toEqual(['direct', 'direct'])
  expect(coreOf(site, 'lounge').overlay.figures().relaying).toBeUndefined()
  for (const reader of readers) expect(reader.received).toEqual(numbers(300))
  expect(changes).toEqual([])

  site.cut('hall', 'lounge').run(500)
  expect(wayOf(site, 'hall', 'lounge')).toBe('stairs')
})

test('a connection that drops large packets in one direction does not take the link over', () => {
  const site = simulate({ mesh: three }).cut('hall', 'stairs').run(1000)
  const changes = ownerChanges(site)
  site.tap = (_message, from, to, bytes) => {
    // Later, since the connection is still being made.
    if (from === 'hall' && to === 'stairs' && bytes > 1500) site.timeline.after(0, () => site.stallOneWay(from, to))
  }
  site.heal().settle()

  expect(wayOf(site, 'hall', 'stairs')).toBe('lounge')
  expect(changes).toEqual([])
})

test('a relay holds one window for a slow leg, and its other links are not held up', () => {
  let relayedBytes = 0
  const delayBetween = (a, b) => ([a, b].includes('stairs') ? 400 : 1)
  const site = simulate({ mesh: three, delayBetween }).run(3000).cut('hall', 'stairs').run(4000)
  const far = site.client('far').connect('stairs').subscribe('bulk')
  const near = site.client('near').connect('lounge').subscribe('bell')
  site.run(3000).tap = ({ type, frame }, from) => {
    if (type === 'circuit' && frame.type === 'data' && from === 'hall') relayedBytes += frame.bytes.length
  }
  const payloads = numbers(20).map((number) => number.padEnd(100_000))
  for (const payload of payloads) site.publish('hall', 'bulk', payload)
  site.publish('hall', 'bell', 'ring').run(20)

  expect(near.received).toEqual(['ring'])
  expect(relayedBytes).toBeLessThanOrEqual(WINDOW_BYTES)
  site.settle()
  expect(far.received.map(Number)).toEqual(payloads.map(Number))
  expect(wayOf(site, 'hall', 'stairs')).toBe('lounge')
})

test('a removed member gets no link through one that has not heard of the removal', () => {
  const tap = (message, from) =>
    message.type === 'records' && from === 'hall' ? { ...message, values: [] } : undefined
  const site = simulate({ mesh: three }).cut('hall', 'stairs').run(1000)
  site.tap = tap
  coreOf(site, 'hall').registry.set('removals', 'stairs', { by: 'hall' })
  site.settle()

  expect(wayOf(site, 'stairs', 'lounge')).toBe('direct')
  expect(wayOf(site, 'stairs', 'hall')).toBe('down')
  expect(linkOf(site, 'hall', 'stairs')).toBeUndefined()
})

test('a healthy mesh opens no circuit, also when a member restarts', () => {
  const types = new Set()
  const site = simulate({ mesh: five, tap: ({ type }) => void types.add(type) }).settle()
  expect(types).not.toContain('circuit')

  site.stop('c').settle()
  types.clear()
  site.start('c').settle()
  expect(types).toContain('hello')
  expect(types).not.toContain('circuit')
})

/** Twelve pendants, four in each gateway's room, are pressed once the link is broken. Gives those that rang at each. */
function callsAfter(how, waitMs, relaying = true) {
  const site = simulate({ mesh: three, relaying })
  const addressOf = (index) => `c4:7c:8d:6a:10:${index + 10}`
  const { registry } = coreOf(site, 'lounge')
  for (const index of Array(12).keys()) registry.set('devices', `pendant-${index}`, { address: addressOf(index) })
  registry.set('rules', 'call', { when: { topic: 'waypost/button/+' }, alert: [{ to: 'staff-*' }] })
  const carers = three.map((name) => site.client(`staff-${name}`).connect(name).subscribe('$me/alerts'))
  site.run(3000)[how]('hall', 'stairs').run(waitMs)
  for (const index of Array(12).keys())
    site.advertise(addressOf(index), { [three[index % 3]]: -55 }, '0816d2fc4400013a01').run(20)
  site.run(6000)
  return carers.map(({ received }) => new Set(received.map((text) => JSON.parse(text).events[0].payload.device)).size)
}

test.each(breakages.flatMap((how) => [0, 1000, 2000, 10_000].map((waitMs) => [how, waitMs])))(
  'after a %s of one link of three, all 12 calls made %i ms later reach every carer',
  (how, waitMs) => expect(callsAfter(how, waitMs)).toEqual([12, 12, 12]),
)

test('without relaying they do not', () => {
  expect(Math.min(...callsAfter('cut', 10_000, false))).toBeLessThan(12)
})

test.each(breakages)('the checker does not excuse a %s that is not relayed', (how) => {
  function violations(relaying) {
    const site = simulate({ mesh: three, relaying })
    site.client('handset').connect('hall').subscribe('alarm/#')
    site[how]('hall', 'stairs').publish('stairs', 'alarm/fire', 'one').settle().heal().settle()
    return check(evidenceOf(site)).violations.map(({ kind }) => kind)
  }
  expect(violations(true)).toEqual([])
  expect(violations(false)).toEqual(['G5 held up'])
})

test('a subscription that waits for a silent member is copied with the beginnings that the others have given', () => {
  const site = simulate({ mesh: ['a', 'b', 'c', 'd'] })
  const handset = site.client('handset').connect('a').subscribe('door/#')
  site.publish('d', 'alarm/fire', 'older').run(2100).stall('a', 'b').publish('d', 'alarm/fire', 'old').run(30)
  site.waits = false
  handset.subscribe('alarm/#')
  site.run(300).crash('a').waits = true
  handset.connect('c')
  site.publish('d', 'alarm/fire', 'new').settle()

  expect(handset.received).toEqual(['new'])
})
