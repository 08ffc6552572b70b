import { expect, test } from 'vitest'
import { simulate } from '../../simulator/simulation.ts'
import { alarm, carriers, chain, holders, listener, story } from './chain-of-sites.ts'

const connected = (sites) => sites.clusterWires.filter((wire) => wire.connected).map(({ a }) => a.name)
const numbers = (count) => Array.from({ length: count }, (_, index) => String(index))

test('a member with no settings sends and receives, under the list of its site', () => {
  const sites = chain({ overlay: { export: ['alarm/#'] } })
  const handset = listener(sites, 'elm2')
  alarm(sites, 'oak3', 'one').publish('oak3', 'door/front', 'private').run(500)

  expect(story(handset)).toEqual(['one'])
  expect(sites.cluster.topics).toEqual(['alarm/fire'])
})

test('lost calls and answers repeat nothing in the stream', () => {
  const sites = chain({ overlay: { export: ['alarm/#'] } })
  const handset = listener(sites, 'elm2')
  sites.loseCalls()
  for (const payload of numbers(60)) alarm(sites, 'oak3', payload).run(500)
  sites.heal().settle()

  expect(story(handset)).toEqual(numbers(60))
  expect(sites.cluster.end).toBe(60)
})

test('both halves of a split site carry, and nothing is doubled when it heals', () => {
  const sites = chain()
  const handset = listener(sites, 'oak3')
  const desk = sites.client('desk').connect('ash').subscribe('alarm/#')
  sites.cut('oak1', 'oak2').cut('oak1', 'oak3').settle()
  expect(connected(sites)).toEqual(carriers)
  alarm(alarm(sites, 'elm1', 'one').run(100), 'oak1', 'two')
    .run(100)
    .heal()
    .settle()
  alarm(alarm(sites, 'elm1', 'three').run(100), 'oak3', 'four').settle()

  expect(story(handset)).toEqual(['one', 'two', 'three', 'four'])
  expect(desk.received).toEqual(['one', 'two', 'three', 'four'])
  handset.connect('ash')
  expect(holders(sites.settle())).toEqual(['ash'])
})

test('messages and sessions cross a stream that is made anew', () => {
  const sites = chain()
  const handset = listener(sites, 'elm2')
  alarm(sites, 'oak3', 'one').run(500).cluster.makeAnew()
  alarm(sites, 'oak3', 'two').settle()
  handset.disconnect()
  alarm(sites, 'oak3', 'three').run(500)
  handset.connect('ash')
  sites.settle()

  expect(handset.received.filter((each) => !each.includes('gap'))).toEqual(['one', 'two', 'three'])
})

test('a backlog that was in a deleted stream is a gap', () => {
  const sites = chain()
  const handset = listener(sites, 'elm2').disconnect()
  alarm(sites, 'oak3', 'one').run(500).cluster.makeAnew()
  alarm(sites.settle(), 'oak3', 'two')
  handset.connect('ash')
  sites.settle()

  expect(story(handset).toSorted()).toEqual(['gap: backbone', 'two'])
})

test('a site that is away for longer than the stream keeps is told', () => {
  const sites = chain()
  const handset = listener(sites, 'elm2')
  alarm(sites.cut('elm1', 'cluster'), 'oak3', 'one').run(500).cluster.expire()
  alarm(sites, 'oak3', 'two').heal().settle()

  expect(story(handset)).toEqual([expect.stringMatching(/^gap/), 'two'])
})

test('a site that leaves the backbone sends and keeps nothing for it', () => {
  const sites = chain()
  const handset = listener(sites, 'ash')
  const desk = sites.client('desk').connect('elm2').subscribe('alarm/#')
  sites.gateway('elm1').settings.overlay = undefined
  sites.run(2000).crash('elm1').start('elm1').settle()
  alarm(alarm(sites, 'elm2', 'inside'), 'oak1', 'outside').settle()

  expect([story(handset), desk.received]).toEqual([['outside'], ['inside']])
  for (const name of ['elm1', 'elm2']) {
    expect(sites.gateway(name).core.overlay.backbone.figures()).toBeUndefined()
    expect(
      sites
        .gateway(name)
        .disk.recordKinds()
        .filter((kind) => kind.startsWith('export')),
    ).toEqual([])
  }
})

test('a van under a site sends and receives across an outage, and its handset moves on to another site', () => {
  const sites = chain({ uplinks: { van: 'oak3' } })
  const handset = listener(sites, 'oak3').connect('van')
  const desk = sites.client('desk').connect('ash').subscribe('alarm/#')
  alarm(alarm(sites.cut('van', 'oak3'), 'van', 'one'), 'elm2', 'two')
    .run(5000)
    .heal()
    .settle()
  handset.disconnect()
  alarm(sites, 'van', 'three').run(500)
  handset.connect('elm2')
  sites.settle()

  expect(story(handset)).toEqual(['one', 'two', 'three'])
  expect(desk.received).toEqual(['two', 'one', 'three'])
  expect(holders(sites)).toEqual(['elm2'])
})

test('a move during an outage makes a new session, and the old one is merged later', () => {
  const sites = chain()
  const handset = listener(sites, 'oak3').disconnect()
  alarm(sites.cut('cluster'), 'oak3', 'one')
  handset.connect('elm2').subscribe('door/#')
  expect(handset.sessionPresent).toBe(false)
  alarm(sites, 'elm1', 'two').publish('ash', 'door/front', 'three').heal().settle()
  alarm(sites, 'ash', 'four').run(500)

  expect(story(handset).toSorted()).toEqual(['four', 'one', 'three', 'two'])
  expect(holders(sites)).toEqual(['elm2'])
})

test.each(['oak3', 'oak2', 'ash'])('a quick hop through another site to %s keeps the backlog in order', (last) => {
  for (const stayMs of [5, 20, 40, 60, 80, 120]) {
    const sites = chain()
    const handset = listener(sites, 'oak3', 2).disconnect()
    for (const payload of numbers(20)) sites.publish('oak1', 'alarm/fire', payload, 2)
    sites.waits = false
    handset.connect('elm2', { window: 2 })
    sites.run(stayMs)
    handset.connect(last)
    // As within a site, the earlier of two connections that race may close the later.
    sites.run(1500)
    if (!handset.connected) handset.connect(last)
    sites.settle()

    expect([stayMs, story(handset), holders(sites)]).toEqual([stayMs, numbers(20), [last]])
  }
})

test('a QoS 2 message that its publisher sends again at another site enters once', () => {
  const sites = chain()
  const desk = sites.client('desk').connect('ash').subscribe('job/#', 2)
  const handset = listener(sites, 'oak3')
  sites.waits = false
  handset.publish('job/done', 'one', 2).drop()
  sites.run(100)
  handset.connect('elm2')
  sites.settle()

  expect([desk.received, handset.unacknowledged]).toEqual([['one'], 0])
})

test('myLoc gets its room from any site, and goes on at the next once the handset says where it is', () => {
  const sites = chain()
  // Only these two have the rooms, so ash's messages name theirs.
  for (const name of ['oak1', 'elm1']) {
    sites.gateway(name).core.registry.set('places', 'a', { doors: ['b'] })
    sites.gateway(name).core.registry.set('places', 'b', {})
  }
  sites.run(2000)
  const handset = sites.client('handset').connect('oak3').publish('$me/location', '{"place":"a"}')
  handset.subscribe('$near/room@myLoc/alarm/#').disconnect()
  sites.run(500).publish('ash', '$at/a/alarm/x', 'a1').publish('ash', '$at/b/alarm/x', 'b1').run(500)
  handset.connect('elm2').publish('$me/location', '{"place":"b"}')
  sites.run(500).publish('ash', '$at/a/alarm/x', 'a2').publish('ash', '$at/b/alarm/x', 'b2').settle()

  expect(handset.received).toEqual(['a1', 'b2'])
})

test('an idle site writes nothing to its disks while the others talk', () => {
  const sites = chain({ overlay: { export: ['alarm/#', 'door/#'] } })
  listener(sites, 'elm2')
  const commits = () => ['elm1', 'elm2'].map((name) => sites.gateway(name).disk.commits)
  sites.settle()
  const before = commits()
  for (const payload of numbers(40)) sites.publish('ash', 'door/front', payload).run(1000)

  expect(commits()).toEqual(before)
})

test('no subscription is lost when more sites hand a session in than a listing holds', () => {
  const names = numbers(11).map((number) => `site${number}`)
  const sites = chain({ meshes: [...names, 'last'].map((name) => [name]), carriers: [...names, 'last'] })
  const handset = sites.client('handset')
  sites.cut('cluster')
  for (const name of names) handset.connect(name).subscribe(`${name}/#`).disconnect()
  for (const name of names) sites.run(1100).crash(name).start(name)
  sites.heal('last').settle()
  handset.connect('last')
  sites.run(1100).cut('last')
  for (const name of names) sites.heal(name)
  sites.settle().heal().run(90_000)
  for (const name of names) sites.publish('last', `${name}/x`, name)
  sites.run(500)

  expect(handset.received).toEqual(names)
  expect(holders(sites)).toEqual(['last'])
})

test('a clean start while the old site is cut off ends the old session, and loses nothing of the new', () => {
  const sites = chain()
  const handset = listener(sites, 'ash').disconnect()
  alarm(sites.cut('ash', 'cluster'), 'ash', 'old')
  handset.connect('elm2', { cleanStart: true }).subscribe('door/#')
  sites.publish('ash', 'door/front', 'new').heal().settle()

  expect(story(handset)).toEqual(['new'])
  expect(holders(sites)).toEqual(['elm2'])
})

test('a carrier whose disk hangs leaves the link to another member', () => {
  const sites = simulate({ meshes: [['oak1', 'oak2'], ['elm']], carriers: ['oak1', 'oak2', 'elm'] })
  const carrier = () => sites.gateway('oak2').core.health.figures().backbone.carrier
  const desk = sites.client('desk').connect('oak2').subscribe('alarm/#')
  expect(carrier()).toBe('oak1')
  sites.hangDisk('oak1', true).publish('oak1', 'note', '').settle().publish('elm', 'alarm/fire', 'one').settle()
  expect([carrier(), desk.received]).toEqual(['oak2', ['one']])
})

test('a link that begins anew for another carrier is no warning at either end', () => {
  const sites = simulate({ meshes: [['oak1', 'oak2', 'oak3'], ['elm']], carriers: ['oak1', 'oak2', 'elm'] })
  sites.hangDisk('oak1', true).publish('oak1', 'note', '').settle()
  const lines = sites.logs.filter(({ message }) => /^The link to gateway/.test(message))
  expect(lines.map(({ gateway }) => gateway)).toEqual(expect.arrayContaining(['oak2', 'oak3']))
  for (const line of lines) expect(line).toMatchObject({ level: 'info', message: expect.stringContaining('anew') })
})
