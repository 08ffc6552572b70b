import { expect, test } from 'vitest'
import { simulate } from '../../simulator/simulation.ts'
import { evictions, hop } from './site-hops.ts'

const holders = (sites) =>
  [...sites.gateways].flatMap(([name, { core }]) => [
    ...(core.sessions.get('handset') ? [name] : []),
    ...[...core.sessions.retired.values()].map(() => `${name} (retired)`),
  ])

test.each([true, false])('a clean start that was given up spares a later session (clean too: %s)', (cleanStart) => {
  for (const stayMs of [5, 40, 80]) {
    const delayBetween = (site) => (site === 'far' ? 40 : 2)
    const sites = simulate({ meshes: [['far'], ['near']], carriers: ['far', 'near'], delayBetween })
    const handset = sites.client('handset').connect('near').disconnect()
    sites.run(1000).waits = false
    handset.connect('far', { cleanStart: true })
    sites.run(stayMs).waits = true

    handset.connect('near', { cleanStart }).subscribe('alarm/#')
    sites.run(2000).publish('far', 'alarm/fire', 'one').run(2000)

    expect([stayMs, handset.received, holders(sites)]).toEqual([stayMs, ['one'], ['near']])
  }
})

test('a connection that waits for the cluster does not evict a later one at its own gateway', () => {
  const sites = simulate({ mesh: ['oak'], carriers: ['oak'], delayBetween: () => 40, waits: false })
  const handset = sites.client('handset').connect('oak')
  sites.run(100)
  handset.connect('oak')
  sites.run(100)
  handset.connect('oak')
  sites.run(2000)

  expect([evictions(sites), handset.connected]).toEqual([[], true])
})

test.each([
  [50, 50],
  [90, 10],
  [130, 90],
])('two sites do not wait for each other through the turn of a member (stays of %i and %i ms)', (firstMs, nextMs) => {
  const handset = hop(
    { at: 'oak1', stayMs: firstMs },
    { at: 'elm', stayMs: nextMs },
    { at: 'oak2', stayMs: 60 },
    { at: 'oak1', stayMs: 1500 },
  )

  expect([handset.connected, handset.sessionPresent]).toEqual([true, true])
})

test('a site that claims a session back while it is handing it over does not leave both waiting', () => {
  const handset = hop({ at: 'oak1', stayMs: 140, cleanStart: true }, { at: 'elm', stayMs: 1000, cleanStart: true })

  expect(handset.connected).toBe(true)
})

test('a member does not remove the listing of one that is about to make a session', () => {
  const handset = hop(
    { at: 'oak2', stayMs: 250 },
    { at: 'elm', stayMs: 150, cleanStart: true },
    { at: 'oak1', stayMs: 3000, cleanStart: true },
  )

  expect(handset.connected).toBe(true)
})

// After a stall, the member hears of a later owner first and retires its version. After a cut, that version stays live.
test.each([
  ['stall', 'in reach'],
  ['stall', 'out of reach'],
  ['cut', 'in reach'],
  ['cut', 'out of reach'],
])('a version that a %s kept out of a move to another site follows it, with the cluster %s', (fault, cluster) => {
  const sites = simulate({ meshes: [['oak1', 'oak2', 'oak3'], ['elm']], carriers: ['oak1', 'elm'], relaying: false })
  const handset = sites.client('handset').connect('oak2').subscribe('alarm/#')
  sites.run(2000)[fault]('oak2', 'oak3')
  handset.connect('oak3').subscribe('door/#').disconnect()
  for (const gateway of ['oak2', 'oak2', 'oak2', 'elm']) {
    sites.run(100)
    handset.connect(gateway)
  }
  sites.run(200)
  if (cluster === 'out of reach') sites.cut('oak1', 'cluster')
  sites.heal('oak2', 'oak3').run(3000).heal().settle()
  sites.publish('elm', 'alarm/fire', 'one').publish('elm', 'door/front', 'two').run(500)

  expect([handset.received, holders(sites)]).toEqual([['one', 'two'], ['elm']])
})

/** As `hop`, among three sites. Gives whether the last connection has been accepted and still stands after its stay. */
function survives(...hops) {
  const meshes = [['oak1', 'oak2'], ['elm'], ['ash']]
  const sites = simulate({ meshes, carriers: ['oak1', 'elm', 'ash'], delayBetween: () => 20 })
  const handset = sites.client('handset').connect('elm').subscribe('alarm/#').disconnect()
  sites.run(1000).waits = false
  for (const [at, stayMs] of hops) {
    handset.connect(at)
    sites.run(stayMs)
  }
  return handset.connected && handset.sessionPresent
}

test('two sites do not wait for each other until a timeout when a third has claimed since', () => {
  expect(survives(['oak2', 10], ['oak2', 90], ['elm', 50], ['ash', 2000])).toBe(true)
  expect(survives(['oak1', 200], ['ash', 10], ['oak2', 800], ['ash', 300], ['elm', 2000])).toBe(true)
})

test('news of a parcel does not make a connection that was given up claim the session back', () => {
  expect(survives(['ash', 50], ['oak2', 600], ['elm', 2000])).toBe(true)
  expect(survives(['oak2', 200], ['ash', 800], ['oak2', 600], ['ash', 2000])).toBe(true)
})

test('a connection that has waited does not fetch the session from its successor at another member', () => {
  expect(survives(['oak2', 400], ['elm', 50], ['oak1', 130], ['oak2', 2000])).toBe(true)
  expect(survives(['oak2', 400], ['oak2', 300], ['oak1', 2000])).toBe(true)
})

/** The handset has left a session at oak, which is then cut off. */
function leftAtOak() {
  const sites = simulate({ meshes: [['oak'], ['elm'], ['ash']], carriers: ['oak', 'elm', 'ash'] })
  const handset = sites.client('handset').connect('oak').subscribe('old/#').disconnect()
  const receivedInTheEnd = () => {
    sites.heal().settle()
    for (const topic of ['old', 'clean', 'later']) sites.publish('elm', topic, topic)
    sites.run(500)
    return handset.received
  }
  return { sites: sites.run(1000).cut('oak', 'cluster'), handset, receivedInTheEnd }
}

test.each([
  ['there', [], 'elm'],
  ['and moves on', [], 'ash'],
  ['after a hop', ['ash'], 'elm'],
])('a clean start %s ends the session of a site that is cut off', (_, before, end) => {
  const { sites, handset, receivedInTheEnd } = leftAtOak()
  for (const gateway of before) handset.connect(gateway).disconnect()
  sites.run(1000)
  handset.connect('elm', { cleanStart: true }).subscribe('clean/#').disconnect()
  sites.run(1000)
  handset.connect(end)

  expect([receivedInTheEnd(), holders(sites)]).toEqual([['clean'], [end]])
})

test('a clean start spares a session that has been resumed since at a site that is cut off', () => {
  const { sites, handset, receivedInTheEnd } = leftAtOak()
  handset.connect('elm', { cleanStart: true }).subscribe('clean/#').disconnect()
  sites.run(1000)
  handset.connect('oak').subscribe('later/#').disconnect()
  sites.run(1000)
  handset.connect('ash')

  expect(receivedInTheEnd()).toEqual(['old', 'clean', 'later'])
})

test('a clean start in an outage spares what the client did elsewhere before it came back', () => {
  const { sites, handset, receivedInTheEnd } = leftAtOak()
  handset.connect('oak', { cleanStart: true }).subscribe('clean/#').disconnect()
  sites.run(1000)
  handset.connect('elm').subscribe('later/#').disconnect()
  sites.run(1000)
  handset.connect('oak')

  expect(receivedInTheEnd()).toEqual(['clean', 'later'])
})

test('a handset that arrives gets what a silent member has yet to send, though history has let it go', () => {
  const settings = { history: { sizeBytes: 1, ageMs: 1000 } }
  const sites = simulate({ meshes: [['oak1', 'oak2'], ['elm']], carriers: ['oak1', 'elm'], settings })
  const handset = sites.client('handset').connect('elm').subscribe('alarm/#').disconnect()
  sites.client('desk').connect('oak1').subscribe('alarm/#')
  sites.run(1000).tap = (message, from) =>
    from === 'oak2' && message.body?.question?.name === 'append' ? { ...message, body: { id: 0 } } : undefined
  sites.publish('oak2', 'alarm/fire', 'one').run(2000).publish('oak1', 'door/front', 'expires it').run(2000)
  handset.connect('oak1')
  sites.tap = undefined
  sites.settle()

  expect(handset.received).toEqual(['one'])
})

test('what a member had beyond its copy follows a session that left the site without it, whenever it is back', () => {
  for (const healMs of [...Array.from({ length: 12 }, (_, step) => step * 20), 3000]) {
    const sites = simulate({ meshes: [['oak1', 'oak2'], ['elm']], carriers: ['oak1', 'elm'], delayBetween: () => 20 })
    const handset = sites.client('handset').connect('oak2').subscribe('alarm/#')
    sites.run(2000).cut('oak1', 'oak2')
    handset.subscribe('door/#').disconnect()
    sites.run(1000).waits = false
    handset.connect('elm')
    sites.run(healMs).heal().run(8000).waits = true
    sites.publish('elm', 'alarm/fire', 'one').publish('elm', 'door/front', 'two').run(500)

    expect([healMs, handset.received, holders(sites)]).toEqual([healMs, ['one', 'two'], ['elm']])
  }
})

test('a clean start ends a session that is just then arriving at another site', () => {
  for (const stayMs of [200, 220, 240, 260, 280, 400]) {
    const sites = simulate({
      meshes: [['oak'], ['elm'], ['ash']],
      carriers: ['oak', 'elm', 'ash'],
      delayBetween: () => 20,
    })
    const handset = sites.client('handset').connect('oak').subscribe('old/#').disconnect()
    sites.run(1000).waits = false
    handset.connect('elm')
    sites.run(stayMs).waits = true
    handset.connect('ash', { cleanStart: true })
    if (!handset.connected) handset.connect('ash', { cleanStart: true })
    sites.run(2000).publish('ash', 'old', 'old').run(500)

    expect([stayMs, handset.connected, handset.received]).toEqual([stayMs, true, []])
  }
})

test('a session that a member takes over only after its restart follows a client that has left the site', () => {
  for (const upMs of [300, 600, 900, 1200, 1500]) {
    const sites = simulate({
      meshes: [['oak1', 'oak2'], ['elm']],
      carriers: ['oak1', 'elm'],
      delayBetween: () => 1,
      syncMs: 50,
    })
    const handset = sites.client('handset').connect('oak1').subscribe('alarm/#').disconnect()
    sites.run(1000).waits = false
    handset.connect('oak2')
    sites.run(3).crash('oak2').run(300).start('oak2').run(upMs).waits = true

    handset.connect('elm')
    sites.settle().publish('oak1', 'alarm/fire', 'one').run(2000)

    expect([upMs, handset.received, holders(sites)]).toEqual([upMs, ['one'], ['elm']])
  }
})

test('a clean start that was held up within its site does not end the session made at another meanwhile', () => {
  for (const stayMs of [20, 100, 300]) {
    const sites = simulate({
      meshes: [['oak1', 'oak2', 'oak3'], ['elm']],
      carriers: ['oak1', 'elm'],
      delayBetween: () => 1,
    })
    const handset = sites.client('handset').connect('oak2').disconnect()
    sites.run(1000).stall('oak2', 'oak3')
    // oak3 does not hear that this ends the session at oak2, so it will wait for it.
    handset.connect('elm', { cleanStart: true }).disconnect()
    sites.waits = false
    handset.connect('oak3', { cleanStart: true })
    sites.run(stayMs).waits = true
    handset.connect('elm', { cleanStart: true }).subscribe('alarm/#').disconnect()
    sites.run(1500).heal().settle().publish('oak1', 'alarm/fire', 'one')

    handset.connect('elm')
    sites.settle()

    expect([stayMs, handset.received]).toEqual([stayMs, ['one']])
  }
})

test('a clean start at a site that is cut off ends the older session of another, once it hears of it', () => {
  const sites = simulate({ meshes: [['oak'], ['elm']], carriers: ['oak', 'elm'] })
  const handset = sites.client('handset').connect('oak').subscribe('alarm/#').disconnect()
  sites.run(1000).cut('elm', 'cluster').run(1000)
  handset.connect('elm', { cleanStart: true }).subscribe('door/#')
  sites.heal().settle().publish('oak', 'alarm/fire', 'old').publish('oak', 'door/front', 'new').run(1000)

  expect([handset.received, holders(sites)]).toEqual([['new'], ['elm']])
})

test('a site does not resume a session from its replica once another site has taken it over', () => {
  const sites = simulate({ meshes: [['oak1', 'oak2'], ['elm']], carriers: ['oak1', 'elm'] })
  const handset = sites.client('handset').connect('oak1').subscribe('alarm/#', 2).connect('elm')
  sites.publish('oak1', 'alarm/fire', 'one').run(4000).crash('elm')
  handset.connect('oak2')
  sites.run(6000).start('elm').settle().publish('oak1', 'alarm/fire', 'two').run(1000)

  expect([handset.received, holders(sites)]).toEqual([['one', 'two'], ['oak2']])
})

test('a replica that stands in for a session still owes what that had in flight from another site', () => {
  const sites = simulate({ meshes: [['oak'], ['elm1', 'elm2']], carriers: ['oak', 'elm2'] })
  const handset = sites.client('handset').connect('oak').subscribe('alarm/#', 2).drop()
  sites.publish('oak', 'alarm/fire', 'one').run(1000).waits = false
  handset.connect('elm1').drop()
  sites.run(3000).crash('elm1').waits = true
  handset.connect('elm2')
  sites.settle()

  expect(handset.received).toEqual(['one'])
})

test('a clean start that was given up ends nothing once the client has connected there again', () => {
  const sites = simulate({ meshes: [['oak'], ['elm']], carriers: ['oak', 'elm'] })
  const handset = sites.client('handset').connect('oak').subscribe('alarm/#').disconnect()
  sites.run(1000).stall('oak', 'cluster').waits = false
  handset.connect('elm', { cleanStart: true })
  sites.run(300)
  handset.connect('elm')
  sites.run(300).waits = true
  sites.heal().settle().publish('oak', 'alarm/fire', 'one').run(1000)

  expect([handset.sessionPresent, handset.received]).toEqual([true, ['one']])
})
