import { describe, expect, test } from 'vitest'
import { type Simulation, simulate } from '../../simulator/simulation.ts'

const mesh = ['hall', 'lounge', 'stairs']

function connackWaitMs({ history }: Simulation): number {
  const lastMs = (type: string): number => history.findLast((each) => each.type === type)?.atMs ?? Number.NaN
  return lastMs('connack') - lastMs('connect')
}

test.each(['new', 'roaming'])('a disk that has just hung does not hold up the CONNACK of a %s session', (kind) => {
  const site = simulate({ mesh })
  const handset = site.client('handset')
  if (kind === 'roaming') handset.connect('lounge').subscribe('alarm/#')
  site.run(3000).hangDisk('hall', true)

  handset.connect('hall')

  expect(handset.connected).toBe(true)
  expect(handset.sessionPresent).toBe(kind === 'roaming')
  expect(connackWaitMs(site)).toBeLessThan(1000)
})

const faults = {
  full: (site: Simulation, on: boolean): Simulation => site.fillDisk('hall', on),
  hung: (site: Simulation, on: boolean): Simulation => site.hangDisk('hall', on),
}

/** The handset is at the hall, whose disk has failed under its QoS 2 publish. Nobody but the desk is owed that. */
function publishOnFailingDisk(fault: keyof typeof faults, seed = 1, retain = false): Simulation {
  const site = simulate({ mesh, seed })
  site.client('desk').connect('hall').subscribe('job/#', 2).disconnect()
  const handset = site.client('handset').connect('hall').subscribe('alarm/#')
  faults[fault](site.run(3000), true).waits = false
  handset.publish('job/done', 'once', 2, retain)
  site.run(50).waits = true
  return site
}

test.each(['full', 'hung'] as const)('a session with a QoS 2 publish on a %s disk is handed over', (fault) => {
  const site = publishOnFailingDisk(fault)
  const handset = site.client('handset')
  site.publish('stairs', 'alarm/fire', 'one').run(100)

  handset.connect('lounge')
  site.run(100)

  expect(handset.unacknowledged).toBe(0)
  faults[fault](site.run(3000), false).settle()
  site.client('desk').connect('hall')
  site.settle()
  expect(handset.received).toEqual(['one'])
  expect(site.client('desk').received).toEqual(['once'])
})

// The seed decides whether the hung write has reached the disk.
test.each([1, 2, 3, 4])('a QoS 2 publish that moved off a hung disk outlives a power cut (seed %i)', (seed) => {
  const site = publishOnFailingDisk('hung', seed)

  site.client('handset').connect('lounge')
  site.run(100).crash('hall').crash('lounge').start('lounge').run(3000).start('hall').settle()
  site.client('desk').connect('hall')
  site.settle()

  expect(site.client('handset').unacknowledged).toBe(0)
  expect(site.client('desk').received).toEqual(['once'])
  expect(site.gateway('lounge').disk.recordKinds()).not.toContain('custody')
})

test('a QoS 2 publish that a full disk refused enters once if its client comes straight back', () => {
  const site = publishOnFailingDisk('full')
  site.waits = false

  site.client('handset').connect('lounge')
  site.run(8).client('handset').connect('hall')
  site.run(2000).fillDisk('hall', false).settle().client('desk').connect('hall')
  site.settle()

  expect(site.client('desk').received).toEqual(['once'])
})

test('a retained message that was taken back from a full disk is not there after a restart', () => {
  const site = publishOnFailingDisk('full', 1, true)
  site.waits = false

  site.client('handset').connect('lounge')
  site.run(3).client('handset').drop()
  site.run(1000).fillDisk('hall', false).settle().stop('hall').run(1000).start('hall').settle().waits = true
  const reader = site.client('reader').connect('hall').subscribe('job/#')
  site.settle()

  expect(reader.received).toEqual([])
})

/** The hall goes on from memory while `meanwhile` runs, then dies, and comes back with a working disk. */
function dieOnFailingDisk(site: Simulation, fault: keyof typeof faults, meanwhile: () => void): void {
  faults[fault](site.run(3000), true).publish('hall', 'other', 'starts a commit').run(1000)
  meanwhile()
  faults[fault](site.run(1000).crash('hall'), false).run(1000).start('hall')
}

describe.each(['full', 'hung'] as const)('a gateway that died on a %s disk', (fault) => {
  test.each([0, 5000])('gets back a session that it never saved, for a client that returns after %i ms', (awayMs) => {
    const site = simulate({ mesh })
    const handset = site.client('handset')
    dieOnFailingDisk(site, fault, () => handset.connect('hall').subscribe('alarm/#'))
    site.publish('lounge', 'alarm/fire', 'one').run(awayMs)

    handset.connect('hall')
    site.settle()

    expect(handset.sessionPresent).toBe(true)
    expect(handset.received).toEqual(['one'])
  })

  test('gets back what was subscribed, unsubscribed and acknowledged', () => {
    const site = simulate({ mesh })
    const handset = site.client('handset').connect('hall').subscribe('alarm/#').subscribe('job/#')
    dieOnFailingDisk(site, fault, () => {
      handset.subscribe('door/#').unsubscribe('job/#')
      site.run(1000).publish('lounge', 'alarm/fire', 'acknowledged').run(2000)
    })
    site.publish('lounge', 'door/front', 'subscribed').publish('lounge', 'job/new', 'unsubscribed')

    handset.connect('hall')
    site.settle()

    expect(handset.received).toEqual(['acknowledged', 'subscribed'])
  })

  test('goes on from the version that it had taken over, with what was in flight', () => {
    const site = simulate({ mesh })
    const handset = site.client('handset').connect('lounge').subscribe('alarm/#', 2)
    const sensor = site.client('sensor').connect('lounge')
    dieOnFailingDisk(site, fault, () => {
      site.waits = false
      sensor.publish('alarm/fire', 'one', 2)
      site.timeline.run(1000, () => handset.received.length > 0)
      site.waits = true
      handset.connect('hall').subscribe('door/#')
    })
    site.run(2000)

    handset.connect('hall')
    site.publish('stairs', 'door/front', 'two').settle()

    expect(handset.received).toEqual(['one', 'two'])
  })

  test.each(['hall', 'lounge'])('leaves the past that it could not send to be given at the %s', (next) => {
    const site = simulate({ mesh })
    site.publish('stairs', 'alarm/fire', 'one', 2).publish('stairs', 'alarm/fire', 'two', 2)
    const handset = site.client('handset').connect('hall')
    dieOnFailingDisk(site, fault, () => handset.subscribe('$past/2/alarm/fire', 2))
    site.run(2000)

    handset.connect(next)
    site.settle()

    expect(handset.received).toEqual(['one', 'two'])
  })

  test('publishes the wills that were left meanwhile, and not those that were withdrawn', () => {
    const site = simulate({ mesh })
    const watcher = site.client('watcher').connect('lounge').subscribe('wills/#')
    const leaver = site.client('leaver').connect('hall', { will: { topic: 'wills/leaver', payload: 'withdrawn' } })
    dieOnFailingDisk(site, fault, () => {
      site.client('sensor').connect('hall', { expiryMs: 0, will: { topic: 'wills/sensor', payload: 'left' } })
      leaver.disconnect()
    })
    site.settle()

    expect(watcher.received).toEqual(['left'])
  })
})

test('a van that comes back with a session that was ended elsewhere does not merge its successor into it', () => {
  const fleet = simulate({ mesh: ['depot'], uplinks: { van: 'depot' } })
  const handset = fleet.client('handset').connect('van').subscribe('job/#')
  fleet.run(3000).fillDisk('van', true)
  handset.connect('depot', { cleanStart: true }).subscribe('alarm/#').connect('van')
  fleet.run(1000).crash('van').fillDisk('van', false).run(1000).start('van').settle()

  handset.connect('van')
  fleet.publish('depot', 'job/new', 'ended').publish('depot', 'alarm/fire', 'wanted').settle()

  expect(handset.received).toEqual(['wanted'])
})

test.each([1, 2])('a copy from before SUBACK %i, given back, does not make a subscription begin earlier', (times) => {
  for (let seed = 1; seed <= 10; seed++) {
    const site = simulate({ mesh: ['hall', 'lounge'], seed, syncMs: 0.5 })
    const handset = site.client('handset').connect('hall').subscribe('job')
    site.publish('lounge', 'alarm/fire', 'first').run(2100).publish('lounge', 'alarm/fire', 'old')
    for (let count = 0; count < times; count++) handset.subscribe('alarm/#')
    site.crash('hall').crash('lounge').start('hall').start('lounge').run(2000)

    handset.connect('hall')
    site.settle()

    expect([seed, ...handset.received]).toEqual([seed])
  }
})

test('a $past subscription that only a copy had is given back with its past', () => {
  const site = simulate({ mesh, delayBetween: (_, b) => (b === 'stairs' ? 200 : 5) })
  const handset = site.client('handset').connect('hall').subscribe('job')
  site.publish('lounge', 'alarm/fire', 'old').publish('stairs', 'alarm/door', 'open').run(3000).waits = false
  handset.subscribe('$past/5/alarm/#')
  site.run(50).crash('hall').start('hall').run(3000).waits = true

  handset.connect('hall').subscribe('$past/5/alarm/#')
  site.settle()

  expect(handset.received).toEqual(['old', 'open'])
})

test('a backlog comes from its origin while the disk of the gateway that held it hangs', () => {
  const site = simulate({ mesh, settings: { tailBytes: 1 } })
  const handset = site.client('handset').connect('hall').subscribe('alarm/#').disconnect()
  site.publish('lounge', 'alarm/fire', 'one').run(3000).hangDisk('hall', true)

  handset.connect('lounge')
  site.run(2000)

  expect(handset.received).toEqual(['one'])
})

test('a gateway whose disk is known to hang serves a backlog from its memory', () => {
  const site = simulate({ mesh })
  const handset = site.client('handset').connect('hall').subscribe('alarm/#').disconnect()
  site.publish('hall', 'alarm/fire', 'one').run(1000).hangDisk('hall', true).waits = false
  site.publish('hall', 'job', 'unsaved').run(3000).waits = true

  handset.connect('lounge')
  site.run(500)

  expect(handset.received).toEqual(['one'])
})

test('a backlog that lies on a hung disk does not hold up what other gateways have', () => {
  const site = simulate({ mesh, settings: { tailBytes: 1 } })
  const handset = site.client('handset').connect('hall').subscribe('alarm/#').disconnect()
  site.publish('hall', 'alarm/fire', 'stuck').publish('stairs', 'job', 'other').run(3000).hangDisk('hall', true)

  handset.connect('lounge').subscribe('door/#')
  site.publish('lounge', 'door/front', 'live').run(3000)

  expect(handset.received).toEqual(['live'])
  site.hangDisk('hall', false).settle()
  expect(handset.received).toEqual(['live', 'stuck'])
})

test('changes that a failing disk lost hold for a client that connects elsewhere as its gateway restarts', () => {
  for (let waitMs = 0; waitMs < 100; waitMs += 10) {
    const site = simulate({ mesh: ['hall', 'lounge'], delayBetween: () => 40 })
    const handset = site.client('handset').connect('hall').subscribe('a').subscribe('b')
    site.run(2000).fillDisk('hall', true)
    handset.unsubscribe('b').subscribe('c')
    site.run(3000).crash('hall').fillDisk('hall', false).start('hall')
    site.timeline.run(2000, () => site.gateway('lounge').core.overlay.linkFigures()[0].up)
    site.run(waitMs)

    handset.connect('lounge')
    site.run(2000)
    for (const topic of ['a', 'b', 'c']) site.publish('lounge', topic, topic)
    site.run(1000)

    expect([waitMs, ...handset.received]).toEqual([waitMs, 'a', 'c'])
  }
})

test.each([
  [0, 1],
  [1, 2],
] as const)('a change from QoS %i to %i on a failing disk holds after a crash', (before, after) => {
  const site = simulate({ mesh })
  const handset = site.client('handset').connect('hall').subscribe('job', before)
  site.run(2000).fillDisk('hall', true)
  handset.subscribe('job', after)
  site.run(3000).crash('hall').fillDisk('hall', false).publish('lounge', 'job', 'one', 2).start('hall')

  handset.connect('hall')
  site.settle()

  expect(handset.arrivals).toMatchObject([{ payload: 'one', qos: after }])
})
