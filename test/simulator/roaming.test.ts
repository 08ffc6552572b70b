import { expect, test } from 'vitest'
import { simulate } from '../../simulator/simulation.ts'
import { forgetful, site } from './roaming-site.ts'

const mesh = ['hall', 'lounge', 'stairs']

test('a handset takes its backlog with it', () => {
  const home = site({ mesh })
  const handset = home.client('handset').connect('hall').subscribe('alarm/#').drop()
  home.publish('stairs', 'alarm/fire', 'one').publish('hall', 'alarm/fire', 'two').publish('lounge', 'alarm/x', 'three')

  handset.connect('lounge')
  home.publish('hall', 'alarm/fire', 'four').settle()

  expect(handset.sessionPresent).toBe(true)
  expect(handset.received.toSorted()).toEqual(['four', 'one', 'three', 'two'])
  expect(home.gateway('hall').core.sessions.retired.size).toBe(0)
})

test('a handset that moves again mid-handover misses nothing', () => {
  const home = site({ mesh })
  const handset = home.client('handset').connect('hall').subscribe('alarm/#').drop()
  home.publish('stairs', 'alarm/fire', 'one')

  home.stall('hall', 'lounge')
  handset.connect('lounge').drop().connect('stairs')
  home.publish('hall', 'alarm/fire', 'two')
  home.heal().settle()

  expect(new Set(handset.received)).toEqual(new Set(['one', 'two']))
})

test('origins keep what a session at a dead gateway has not had, long after history has let go', () => {
  const home = site({ mesh, settings: forgetful })
  const handset = home.client('handset').connect('hall').subscribe('alarm/#').disconnect()
  home.publish('stairs', 'alarm/fire', 'one').publish('lounge', 'alarm/fire', 'two').publish('hall', 'alarm/x', 'three')
  home.run(120_000).crash('hall').publish('stairs', 'alarm/fire', 'four').run(120_000)

  handset.connect('lounge')
  home.run(500)
  expect(handset.sessionPresent).toBe(true)
  expect(handset.received.toSorted()).toEqual(['four', 'one', 'three', 'two'])

  home.start('hall').settle()
  expect(handset.received).toHaveLength(4)
})

test('a session that was not found is merged when it turns up', () => {
  const home = site({ mesh })
  home.cut('hall', 'lounge').cut('hall', 'stairs')
  const handset = home.client('handset').connect('hall').subscribe('alarm/#').disconnect()
  home.publish('hall', 'alarm/fire', 'one')

  handset.connect('lounge').subscribe('door/#')
  expect(handset.sessionPresent).toBe(false)
  home.heal().settle().publish('stairs', 'alarm/fire', 'two').publish('hall', 'door/front', 'three').settle()

  expect(handset.received).toEqual(['one', 'two', 'three'])
})

test('a clean start removes the session at a gateway that was dead at the time', () => {
  const home = site({ mesh })
  const handset = home.client('handset').connect('hall').subscribe('alarm/#').disconnect()
  home.publish('hall', 'alarm/fire', 'old').crash('hall')

  handset.connect('lounge', { cleanStart: true })
  home.start('hall').settle().publish('stairs', 'alarm/fire', 'new').settle()

  expect(handset.received).toEqual([])
  expect(home.gateway('hall').core.sessions.get('handset')).toBeUndefined()
  expect(home.gateway('hall').core.sessions.retired.size).toBe(0)
})

test('a handset roams across uplinks', () => {
  const fleet = site({ mesh: ['depot', 'office'], uplinks: { van: 'depot', lorry: 'office' } })
  const handset = fleet.client('handset').connect('van').subscribe('job/#', 2)
  for (const [turn, gateway] of ['office', 'lorry', 'depot', 'van', 'lorry'].entries()) {
    handset.drop()
    for (const origin of fleet.gateways.keys()) fleet.publish(origin, 'job/new', `${origin} ${turn}`, 2)
    expect(handset.connect(gateway).sessionPresent).toBe(true)
  }
  fleet.settle()

  expect(handset.received).toHaveLength(20)
  for (const origin of fleet.gateways.keys()) {
    expect(handset.received.filter((text) => text.startsWith(origin))).toEqual(
      [0, 1, 2, 3, 4].map((n) => `${origin} ${n}`),
    )
  }
})

test('a will is published for a client that died with its gateway, and not for one that has moved', () => {
  const home = site({ mesh })
  const watcher = home.client('watcher').connect('stairs').subscribe('gone')
  const withWill = (payload, options = {}) => ({ will: { topic: 'gone', payload }, ...options })
  const transient = { cleanStart: true, expiryMs: 0 }
  home.client('stays').connect('hall', withWill('stays'))
  home.client('moves').connect('hall', withWill('moves'))
  home.client('moves clean').connect('hall', withWill('moves clean', transient))
  home.client('moves early').connect('hall', withWill('moves early', transient))
  // Two connections have no order until one gateway has heard of the other's.
  home.run(20).client('moves early').connect('lounge', transient)

  home.run(100).crash('hall')
  home.client('moves').connect('lounge')
  home.client('moves clean').connect('lounge', transient)
  home.start('hall').settle()

  expect(watcher.received).toEqual(['stays'])
})

test('a QoS 2 message is not acknowledged at the next gateway before it is on disk at the first', () => {
  const home = site({ mesh })
  const watcher = home.client('watcher').connect('stairs').subscribe('note', 2)
  const writer = home.client('writer').connect('hall')
  home.fillDisk('hall', true)
  writer.publish('note', 'one', 2).connect('lounge')
  home.run(100).crash('hall').fillDisk('hall', false).start('hall').settle()
  home.logs.length = 0

  expect(watcher.received).toEqual(['one'])
})

test('the last member of a $share group takes along what waited for it', () => {
  const home = site({ mesh })
  const worker = home.client('worker').connect('hall').subscribe('$share/g/job').subscribe('$me/notices').disconnect()
  home.publish('hall', 'job', 'left behind').run(2000)

  worker.connect('lounge')
  home.run(1000).publish('hall', 'job', 'new').settle()

  expect(worker.received).toEqual(['left behind', 'new'])
})

test.each(['job', '$share/g/job'])(
  'a subscription to %s does not apply to what was published just before it',
  (filter) => {
    const home = site({ mesh })
    home.publish('hall', 'job', 'first').run(2000)
    const worker = home.client('worker').connect('lounge')

    home.publish('hall', 'job', 'before')
    worker.subscribe(filter)
    home.publish('hall', 'job', 'after').settle()

    expect(worker.received).toEqual(['after'])
  },
)

test('the debug log follows a handover through its states', () => {
  const site = simulate({ mesh: ['hall', 'lounge'] })
  site.client('handset').connect('hall').subscribe('alarm/#').connect('lounge')
  site.run(2000)

  const lines = site.logs.filter(({ level }) => level === 'debug')
  expect(lines.map(({ gateway, message }) => `${gateway} ${/: (\S+ -> [^:]+):/.exec(message)[1]}`)).toEqual([
    'hall active -> retired',
    'hall retired -> offered',
    'lounge asking -> won',
    'lounge active -> catching-up',
    'lounge catching-up -> active',
    'hall offered -> released',
  ])
})
