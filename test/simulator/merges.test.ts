import { expect, test } from 'vitest'
import { simulate } from '../../simulator/simulation.ts'

const tails = [
  ['in memory', {}],
  ['on disk', { tailBytes: 1 }],
]

/** Publishes, and has the handset walk off the moment that the message reaches it. */
function leaveHolding(site, handset, gateway, topic, payload) {
  site.publish(gateway, 'other', 'connects the publisher').run(100).waits = false
  site.publish(gateway, topic, payload, 2).timeline.run(1000, () => handset.received.includes(payload))
  handset.drop()
  site.waits = true
}

test('versions that know nothing of each other never share a QoS 2 packet id', { timeout: 60_000 }, () => {
  const fleet = simulate({ mesh: ['depot'], uplinks: { van: 'depot' } }).cut('van', 'depot')
  const ids = { van: new Set(), depot: new Set() }
  for (let count = 0; count < 120; count++) {
    const topic = `job/${count}`
    const handset = fleet.client(`handset-${count}`)
    const turns = ['van', 'depot', 'van', 'depot'].map((gateway, turn) => [gateway, `job ${turn}`])
    for (const [gateway, payload] of turns) {
      if (!handset.connect(gateway).sessionPresent) handset.subscribe(topic, 2)
      leaveHolding(fleet, handset, gateway, topic, payload)
      ids[gateway].add(handset.arrivals.at(-1).packetId)
    }
    expect(new Set(handset.received)).toEqual(new Set(turns.map(([, payload]) => payload)))
  }

  expect([...ids.van].filter((id) => ids.depot.has(id))).toEqual([])
})

test('a packet id that one version sends again is not given to a new message by the other', () => {
  const home = simulate({ mesh: ['hall', 'lounge'] })
  const handset = home.client('handset').connect('hall').subscribe('job', 2).drop()
  home.publish('hall', 'job', 'one', 2).run(100).fillDisk('hall', true)
  // The hall comes back not knowing that it has handed the session over.
  handset.connect('lounge')
  home.run(1000).cut('hall', 'lounge').crash('hall').fillDisk('hall', false).start('hall').run(4000).waits = false
  handset.connect('hall')
  home.timeline.run(1000, () => handset.received.length === 2)
  handset.drop()
  home.waits = true

  handset.connect('lounge')
  home.publish('lounge', 'job', 'two', 2).run(1000).heal().settle()

  expect(handset.received).toEqual(['one', 'one', 'two'])
})

test('a takeover from a copy releases the packet ids of earlier connections too', () => {
  const home = simulate({ mesh: ['hall', 'lounge'] })
  const handset = home.client('handset').connect('hall').subscribe('job', 2)
  leaveHolding(home, handset, 'hall', 'job', 'one')
  const [{ packetId }] = handset.arrivals
  home.waits = false
  handset.connect('hall')
  home.timeline.run(1000, () => handset.connected)
  handset.drop()
  home.run(1000).crash('hall').waits = true
  expect(handset.heldIds).toContain(packetId)

  handset.connect('lounge')
  home.run(1000)

  expect(handset.heldIds).not.toContain(packetId)
})

test('a late merge does not repeat what an overlapping subscription has brought', () => {
  const fleet = simulate({ mesh: ['depot'], uplinks: { van: 'depot' } })
  const handset = fleet.client('handset').connect('van').subscribe('alarm/#', 2).disconnect()
  fleet.cut('van', 'depot').publish('depot', 'alarm/fire', 'before', 2)
  handset.connect('depot').subscribe('+/fire', 2)
  fleet.publish('depot', 'alarm/fire', 'both', 2).publish('depot', 'alarm/gas', 'old one only', 2)

  fleet.run(5000).heal().settle()

  expect(handset.received).toEqual(['both', 'before', 'old one only'])
})

test('a subscription that was at QoS 0 does not answer for what it missed', () => {
  const fleet = simulate({ mesh: ['depot'], uplinks: { van: 'depot' } })
  const handset = fleet.client('handset').connect('van').subscribe('alarm/#').disconnect()
  fleet.cut('van', 'depot')
  handset.connect('depot').subscribe('+/fire', 0).disconnect()
  fleet.publish('depot', 'alarm/fire', 'one')
  handset.connect('depot').subscribe('+/fire', 1)

  fleet.run(5000).heal().settle()

  expect(handset.received).toEqual(['one'])
})

test.each(tails)('what one version sent into a dead connection is not repeated after a merge, %s', (_, settings) => {
  const home = simulate({ mesh: ['hall', 'lounge'], settings })
  const handset = home.client('handset').connect('hall').subscribe('job', 2)
  home.publish('lounge', 'job', 'first', 2).run(2000).stallOneWay('hall', 'lounge')
  // The hall has had more connections, so its version is the one that goes on.
  handset.connect('hall').connect('hall').connect('hall').drop()
  home.publish('lounge', 'job', 'one', 2).publish('lounge', 'job', 'two', 2).run(100).cut('hall', 'lounge')
  home.publish('hall', 'other', 'pushes them out of memory')
  handset.connect('lounge')
  home.run(1000)
  handset.disconnect()

  home.heal().settle()
  handset.connect('hall')
  home.settle()

  expect(handset.received).toEqual(['first', 'one', 'two'])
})

test('what one version has in flight is not lost to an overlapping subscription of another', () => {
  const home = simulate({ mesh: ['hall', 'lounge', 'stairs'] })
    .cut('hall')
    .cut('lounge')
  const handset = home.client('handset').connect('hall').subscribe('job').disconnect()
  handset.connect('stairs').subscribe('#').disconnect()
  handset.connect('lounge').subscribe('job').connect('lounge').drop()
  // A first merge cuts the lounge's subscription past the message, which is in flight.
  home.publish('lounge', 'job', 'one').heal('hall', 'lounge').run(2000)
  for (let count = 0; count < 5; count++) handset.connect('stairs').disconnect()

  home.heal().settle()
  handset.connect('stairs')
  home.settle()

  expect(handset.received.filter((payload) => payload === 'one')).toEqual(['one'])
})

test('a takeover after a power cut of the whole site repeats only its last two seconds', () => {
  const home = simulate({ mesh: ['hall', 'lounge'] })
  const handset = home.client('handset').connect('hall').subscribe('job')
  home.run(2000).publish('lounge', 'job', 'one').run(2100).crash('hall').crash('lounge').start('lounge')

  handset.connect('lounge')
  home.settle()

  expect([handset.sessionPresent, handset.received]).toEqual([true, ['one']])
})

test('a gateway does not go back to a copy from before it had the session itself', () => {
  const fleet = simulate({ mesh: ['depot', 'office'], uplinks: { van: 'office' } })
  const handset = fleet.client('handset').connect('office').subscribe('job').connect('depot')
  fleet.publish('depot', 'job', 'one').run(3000)
  handset.connect('van')
  fleet.run(3000).crash('office')

  handset.connect('depot')
  fleet.settle()

  expect([handset.sessionPresent, handset.received]).toEqual([true, ['one']])
})

test('a session that leaves for a van tells its mesh how far it has got', () => {
  const fleet = simulate({ mesh: ['depot', 'office'], uplinks: { van: 'depot' } })
  const handset = fleet.client('handset').connect('office').subscribe('job')
  fleet.run(3000).publish('office', 'job', 'one').run(20)
  handset.connect('van')
  fleet.run(3000).cut('van', 'depot')

  handset.connect('office')
  fleet.settle()

  expect([handset.sessionPresent, handset.received]).toEqual([true, ['one']])
})

test('what a retired version drops is no gap for the session that has gone on from it at the same gateway', () => {
  const buffers = { messages: 1, sizeBytes: 1e6, ageMs: 1e6 }
  const home = simulate({ mesh: ['hall', 'lounge'], settings: { buffers } })
  const handset = home.client('handset').connect('hall').subscribe('job').subscribe('$me/notices')
  // The hall retires its version, and its offer never arrives.
  home.run(1000).stallOneWay('hall', 'lounge').waits = false
  handset.connect('lounge')
  home.run(50).waits = true
  handset.connect('hall')

  for (const job of ['one', 'two', 'three']) home.publish('hall', 'job', job).run(20)
  home.heal().settle()

  expect(handset.received).toEqual(['one', 'two', 'three'])
})

test('a gateway that the last owner could not reach is asked for its version before the next one goes on', () => {
  const home = simulate({ mesh: ['hall', 'lounge', 'stairs'], relaying: false })
  const handset = home.client('handset').connect('hall').subscribe('job')
  home.run(1000).cut('hall', 'lounge').publish('stairs', 'job', 'one').run(100)
  // The lounge goes on from a copy that is older than the message, and delivers nothing.
  home.stall('lounge', 'stairs').waits = false
  handset.connect('lounge')
  home.run(10)
  handset.drop()
  home.run(1000).heal('lounge', 'stairs').run(3000).waits = true

  handset.connect('stairs')
  home.heal().settle()

  expect(handset.received).toEqual(['one'])
})

test('what two versions had in flight is not repeated by the second of two merges', () => {
  const home = simulate({ mesh: ['hall', 'lounge', 'stairs', 'porch'] })
  const handset = home.client('handset').connect('porch').subscribe('alarm/#')
  home.run(1000).crash('porch')
  handset.connect('stairs')
  home.run(1000).crash('stairs')
  handset.connect('hall').drop()
  home.publish('lounge', 'alarm/fire', 'one').run(500).start('porch').run(3000).crash('hall')
  handset.connect('lounge')

  home.run(1000).start('stairs').run(3000).start('hall').settle()

  expect(handset.received).toEqual(['one'])
})
