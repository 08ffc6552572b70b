import { describe, expect, test } from 'vitest'
import { FrontierDeltas } from '../../gateway/overlay/roaming/frontier-deltas.ts'
import { Random } from '../../simulator/random.ts'
import { forgetful, site } from './roaming-site.ts'

const three = ['hall', 'lounge', 'stairs']
const wings = (count) => Array.from({ length: count }, (_, wing) => `wing${wing}`)

/** Links are slower than the disk and the client, so an answer that waits for neither member is first. */
function slowlyLinked() {
  return site({ mesh: three, syncMs: 0.5, delayBetween: () => 40 })
}

/** As a power cut does, this loses what is on its way. */
function destroy(home, gateway) {
  return home.cut(gateway).wipe(gateway)
}

test('frontiers come out of their deltas as they went in, whichever origins come, go or move back', () => {
  const random = new Random(1)
  const [sender, receiver] = [new FrontierDeltas(), new FrontierDeltas()]
  for (let round = 0; round < 500; round++) {
    const named = wings(8).filter(() => random.chance(0.7))
    const frontier = Object.fromEntries(named.map((origin) => [origin, random.pick([0, 1, 7, 2 ** 40])]))
    expect(receiver.decode(sender.encode(frontier))).toEqual(frontier)
    expect(sender.encode(frontier)).toEqual([])
  }
})

describe('in a mesh of twelve', () => {
  function busyHome(tap?) {
    const home = site({ mesh: wings(12), tap })
    const handsets = ['a', 'b', 'c', 'd'].map((id) => home.client(id).connect('wing0').subscribe('alarm/#'))
    const round = (number) => {
      for (const wing of wings(12)) home.publish(wing, 'alarm/fire', `${wing} ${number}`)
      home.run(1000)
    }
    return { home, handsets, round }
  }

  test('a session that acknowledges costs each member under 60 bytes a second', () => {
    let bytes = 0
    const { home, round } = busyHome(({ type }, _from, _to, size) => {
      if (type.startsWith('copy')) bytes += size
    })
    round(0)
    home.settle()
    bytes = 0
    const startMs = home.timeline.nowMs
    for (let number = 1; number <= 5; number++) round(number)

    const perSecond = bytes / 4 / 11 / ((home.timeline.nowMs - startMs) / 1000)
    expect(perSecond).toBeGreaterThan(0)
    expect(perSecond).toBeLessThan(60)
  })

  test('after its gateway is destroyed, a session goes on exactly, even at a member that is cut off', () => {
    const { home, handsets, round } = busyHome()
    for (let number = 0; number < 3; number++) round(number)
    const [near, alone] = handsets
    destroy(home.run(2000), 'wing0').cut('wing7')
    for (const handset of handsets) handset.arrivals.length = 0
    home.publish('wing5', 'alarm/fire', 'five').publish('wing7', 'alarm/fire', 'seven')

    near.connect('wing11')
    alone.connect('wing7')
    home.settle()
    expect([near.received, alone.received]).toEqual([['five'], ['seven']])

    home.heal().settle()
    expect([near.received, alone.received]).toEqual([
      ['five', 'seven'],
      ['seven', 'five'],
    ])
  })
})

describe('a gateway that is destroyed the moment it has answered', () => {
  test('loses no new session or subscription', () => {
    const home = slowlyLinked()
    const handset = home.client('handset').connect('hall').subscribe('alarm/#')
    destroy(home, 'hall').publish('stairs', 'alarm/fire', 'one')
    handset.connect('lounge')
    home.settle()
    expect(handset.received).toEqual(['one'])
  })

  test('brings back no subscription that was ended', () => {
    const home = slowlyLinked()
    const handset = home.client('handset').connect('hall').subscribe('alarm/#').subscribe('door/#')
    handset.unsubscribe('door/#')
    destroy(home, 'hall').publish('stairs', 'door/front', 'door').publish('stairs', 'alarm/fire', 'alarm')
    handset.connect('lounge')
    home.settle()
    expect(handset.received).toEqual(['alarm'])
  })

  test('loses no session that was resumed just before it would have expired', () => {
    const home = slowlyLinked()
    const handset = home.client('handset').connect('hall', { expiryMs: 20_000 }).subscribe('alarm/#').disconnect()
    home.run(19_000)
    handset.connect('hall', { expiryMs: 20_000 })
    destroy(home, 'hall').run(5000)
    expect(handset.connect('lounge', { expiryMs: 20_000 }).sessionPresent).toBe(true)
  })

  test('brings back no session that a clean start has ended', () => {
    const home = slowlyLinked()
    const handset = home.client('handset').connect('hall').subscribe('alarm/#').disconnect()
    handset.connect('hall', { cleanStart: true, expiryMs: 0 })
    destroy(home, 'hall').run(5000)
    expect(handset.connect('lounge').sessionPresent).toBe(false)
  })
})

test.each([
  [['lounge'], 100],
  [['lounge', 'stairs'], 260],
])('with %j silent, an UNSUBACK takes under %i ms', (silent, limitMs) => {
  const home = slowlyLinked()
  const handset = home.client('handset').connect('hall').subscribe('door/#')
  for (const member of silent) home.stall('hall', member)
  const askedMs = home.timeline.nowMs
  handset.unsubscribe('door/#')
  expect(home.history.findLast(({ type }) => type === 'unsuback').atMs - askedMs).toBeLessThan(limitMs)
})

describe('every gateway is replaced in turn', () => {
  function replaceAll(home) {
    for (const gateway of three) destroy(home, gateway).heal().start(gateway).settle()
  }

  test.each(three)('and a handset that was away finds its session at %s', (gateway) => {
    const home = site({ mesh: three, settings: forgetful })
    const handset = home.client('handset').connect('hall').subscribe('alarm/#').disconnect()
    replaceAll(home)
    replaceAll(home)
    home.publish('lounge', 'alarm/fire', 'one').settle()

    expect(handset.connect(gateway).sessionPresent).toBe(true)
    home.settle()
    expect(handset.received).toEqual(['one'])
  })

  test('and the replicas of a session that nobody owns still expire', () => {
    const home = site({ mesh: three })
    const handset = home.client('handset').connect('hall', { expiryMs: 100_000 }).subscribe('alarm/#').disconnect()
    const holders = () => three.filter((name) => home.gateway(name).disk.recordKinds().includes('copy'))
    replaceAll(home.run(2000))
    expect(holders()).toEqual(three)

    home.run(70_000)
    expect(holders()).toEqual([])
    expect(handset.connect('hall').sessionPresent).toBe(false)
  })
})

test.each([1, 2] as const)(
  "a child that resumes from its parent's old replica repeats nothing of its own at QoS %i",
  (qos) => {
    const fleet = site({ mesh: ['depot', 'office'], uplinks: { van: 'depot', truck: 'depot' } })
    const handset = fleet.client('handset').connect('office').subscribe('alarm/#', qos).connect('van')
    fleet.publish('van', 'alarm/fire', 'one', qos).run(1000)
    handset.connect('truck').drop()
    fleet.run(3000).crash('truck').publish('office', 'alarm/fire', 'two', qos).stop('van').start('van').run(3000)

    handset.connect('van')
    fleet.settle()
    expect(handset.received).toEqual(['one', 'two'])

    fleet.start('truck').settle()
    expect(handset.received).toEqual(['one', 'two'])
  },
)
