import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { peerTopic } from '../../gateway/rules/active/peer-message.ts'
import { simulate } from '../../simulator/simulation.ts'
import { bodiesOf, MINUTE_MS } from './ward-site.ts'

const RINGS = /^\/\/ rings\.js\n(.*?)^```/ms.exec(readFileSync('docs/guides/active-subscriptions.md', 'utf8'))[1]
const VANS = ['van-1', 'van-2']
const USER = { role: 'service', ids: [], code: true, incarnation: '1' }
const TOPIC = '$me/rules/it'
const COUNT = `function onEvent(e, a) { a.state.n = (a.state.n ?? 0) + 1; a.send(a.state.n); a.emit([e.topic, a.state.n]) }
  function onPeer(n, a, sender) { a.emit([sender.gateway, n]) }`
const ECHO = 'function onEvent(e, a) { a.emit(e.topic) }'

/** The owner is at the member that has no link to the vans. The lorry does not have its user. */
function fleet({ user = USER, terms = {}, uplinks = {} } = {}) {
  const site = simulate({
    mesh: ['depot', 'office'],
    uplinks: { 'van-1': 'depot', 'van-2': 'depot', lorry: 'depot', ...uplinks },
  })
  const core = (name) => site.gateway(name).core
  const share = (parent, child, more = {}) => {
    core(parent).registry.set('uplinks', child, { key: 'key', users: ['ann'], down: [], ...more })
    core(child).registry.set('users', 'ann', { ...user, inheritedBy: child })
  }
  core('depot').registry.set('users', 'ann', user)
  for (const van of VANS) share('depot', van, terms)
  for (const [child, parent] of Object.entries(uplinks)) share(parent, child)
  site.run(4000)
  const owner = site.client('owner').connect('office', { user: 'ann' }).subscribe(TOPIC).subscribe('$me/notices')
  const submit = (code, active = [{ topic: 'in/#' }]) => {
    owner.publish(TOPIC, JSON.stringify({ active, code }))
    site.run(2000)
  }
  const say = (gateway, topic = 'in/a', body = {}) => site.publish(gateway, topic, JSON.stringify(body)).run(1000)
  const holders = () => [...site.gateways.keys()].filter((name) => core(name).active.names().length > 0).sort()
  return { site, core, owner, submit, say, holders, events: () => bodiesOf(owner, TOPIC) }
}

test("the guide's range rings give a central judge's events, with a fraction of its link messages", () => {
  const positionsAt = (s) => [
    { x: 3000 * Math.sin(s / 200), y: 0 },
    { x: 500 * Math.cos(s / 310), y: 40 },
  ]
  const drive = ({ site }, afterEach = () => {}) => {
    const carried = { entries: 0, frames: 0, raw: 0 }
    site.tap = ({ entries = [] }, from, to) => {
      if (!VANS.includes(from) && !VANS.includes(to)) return
      carried.frames++
      carried.entries += entries.length
      carried.raw += entries.filter(({ topic }) => topic.startsWith('van/')).length
    }
    for (let s = 0; s < 1500; s++) {
      for (const [index, van] of VANS.entries()) {
        site.publish(van, `van/${index + 1}/position`, JSON.stringify(positionsAt(s)[index])).run(490)
        afterEach(2 * s + index)
      }
    }
    return carried
  }

  const central = fleet()
  const judge = central.site.client('judge').connect('office').subscribe('van/+/position')
  const [latest, judged] = [{}, []]
  const all = drive(central, (step) => {
    for (const { topic, payload } of judge.arrivals.splice(0)) latest[topic] = JSON.parse(payload)
    const [a, b] = Object.values(latest)
    const near = !!b && Math.hypot(a.x - b.x, a.y - b.y) < 100
    if (near !== (judged.at(-1)?.near ?? false)) judged.push({ step, near })
  })

  const rings = fleet()
  const params = (reports) => ({ within: 100, reports })
  rings.submit(
    RINGS,
    [1, 2].map((van) => ({ topic: `van/${van}/position`, params: params(van === 1) })),
  )
  const emitted = []
  const few = drive(rings, (step) =>
    emitted.push(
      ...rings
        .events()
        .slice(emitted.length)
        .map((e) => ({ step, ...e })),
    ),
  )

  expect(judged.length).toBeGreaterThanOrEqual(4)
  expect(emitted).toEqual(judged)
  expect(few.raw).toBe(0)
  expect(few.entries).toBeLessThan(all.entries / 5)
  expect(few.frames).toBeLessThan(all.frames / 2)
})

test('state outlasts a crash, and messages an outage, each once', () => {
  const { site, submit, say, events } = fleet()
  submit(COUNT)
  say('van-1')
  say('van-2', 'in/b')
  expect(events()).toEqual([['in/a', 1], ['in/b', 1], ...events().slice(2)])
  expect(events().slice(2).sort()).toEqual([
    ['van-1', 1],
    ['van-2', 1],
  ])
  site.cut('van-1')
  say('van-1')
  say('van-2', 'in/b')
  site
    .crash('van-1')
    .start('van-1')
    .stop('depot')
    .run(3000)
    .start('depot')
    .run(5 * MINUTE_MS)
  say('van-1')
  site.heal().settle()
  expect(events().slice(4).sort()).toEqual([
    ['in/a', 2],
    ['in/a', 3],
    ['in/b', 2],
    ['van-1', 2],
    ['van-1', 3],
    ['van-2', 2],
  ])
})

test.each([
  ['its removal', ({ owner }) => owner.publish(TOPIC, '')],
  ['its session', ({ owner }) => owner.connect('depot', { user: 'ann', cleanStart: true, expiryMs: 0 }).disconnect()],
  ['the right', ({ core }) => core('depot').registry.set('users', 'ann', { ...USER, code: false })],
])('it runs wherever its user is shared, and ends with %s, also at a van that was away', (_, end) => {
  const it = fleet({ uplinks: { trailer: 'van-1' } })
  it.submit(ECHO)
  expect(it.holders()).toEqual(['depot', 'office', 'trailer', 'van-1', 'van-2'])
  for (const gateway of ['trailer', 'lorry', 'depot']) it.say(gateway, `in/${gateway}`)
  expect(it.events()).toEqual(['in/trailer', 'in/depot'])
  it.site.cut('van-1', 'depot')
  end(it)
  it.site.run(2000)
  expect(it.holders()).toEqual(['trailer', 'van-1'])
  it.site.stop('depot').run(1000).start('depot').heal().settle()
  expect(it.holders()).toEqual([])
  for (const { disk } of it.site.gateways.values())
    expect([...disk.open().stored.records].filter(({ kind }) => kind === 'active-subscription')).toEqual([])
})

test('neither an admin nor an anonymous client has the right', () => {
  const { site, owner, submit, holders } = fleet({ user: { role: 'admin', incarnation: '1' } })
  const stranger = site.client('stranger').connect('depot').subscribe('$me/notices')
  stranger.publish(TOPIC, JSON.stringify({ active: [{ topic: 'in' }], code: ECHO }))
  submit(ECHO)
  for (const client of [owner, stranger]) expect(client.received).toEqual([expect.stringContaining('--code')])
  expect(holders()).toEqual([])
})

test('a mistake in the rule is refused by name, and one in the code is told before any input', () => {
  const { owner, submit, events } = fleet()
  submit(ECHO, [{ topic: 'in', where: 'a >' }])
  submit(ECHO, [{ topic: '$me/#' }])
  submit(7)
  expect(bodiesOf(owner).map(({ message }) => /active\.0\.where|active\.0\.topic|code:/.exec(message)?.[0])).toEqual([
    'active.0.where',
    'active.0.topic',
    'code:',
  ])
  submit('\nfunction onEvent( {{')
  expect(events()).toMatchObject([{ state: 'stopped', error: expect.stringMatching(/SyntaxError.*line 2/) }])
})

test('it reads only what its user may, what its condition matches, and in a van what may come up', () => {
  const { site, submit, say, events } = fleet({
    user: { ...USER, read: ['in/a', 'in/b', 'in/c'] },
    terms: { topics: ['in/a', 'in/b', 'in/d'] },
  })
  submit(ECHO, [{ topic: 'in/#', where: 'n > 0' }])
  site.gateway('van-1').settings.overlay = { export: ['in/a', 'in/c', 'in/d'] }
  site.cut('van-1').stop('van-1').run(1000).start('van-1').run(1000)
  for (const gateway of ['depot', 'van-1']) for (const last of 'abcd') say(gateway, `in/${last}`, { n: 1 })
  say('depot', 'in/a', { n: 0 })
  site.heal().settle()
  expect(events()).toEqual(['in/a', 'in/b', 'in/c', 'in/a'])
})

test("a child's code does not go up, and a child cannot speak in a subscription that is not shared with it", () => {
  const { site, core, submit, say, holders, events } = fleet()
  const rule = { client: { id: 'x', user: 'ann' }, name: 'x', definition: { active: [{ topic: '#' }], code: ECHO } }
  const changed = [{ ...rule, active: { id: 'x', submission: 1, since: {} }, within: [] }]
  core('van-1')
    .network.peers.get('parent')
    .send({ type: 'active', json: JSON.stringify({ ids: ['x'], changed }) })
  const driver = site.client('driver').connect('van-1', { user: 'ann' })
  driver.publish(TOPIC, JSON.stringify(rule.definition))
  site.run(2000)
  expect(holders()).toEqual(['van-1'])

  submit(COUNT)
  say('depot')
  const [{ active }] = core('depot').registry.all('clientRules').values()
  core('lorry').registry.set('users', 'ann', { ...USER, inheritedBy: 'lorry' })
  for (const gateway of ['lorry', 'van-2'])
    for (const [text, user] of [
      ['0 1\n7', 'ann'],
      ['0 1\n8', ''],
      ['9 1\n9', 'ann'],
      ['nonsense', 'ann'],
    ])
      core(gateway).publish({ topic: peerTopic(active.id), body: Buffer.from(text), qos: 1, user })
  site.settle()
  expect(events()).toEqual([
    ['in/a', 1],
    ['van-2', 7],
  ])
})

test('code that throws stays stopped across a restart, until it is sent again; where it ran on, its state stays', () => {
  const { site, submit, say, events } = fleet()
  const code =
    'function onEvent(e, a) { a.emit(a.state.n = (a.state.n ?? 0) + 1); if (e.payload.bad) throw Error("no") }'
  submit(code)
  say('van-2')
  say('van-1', 'in/a', { bad: true })
  site.crash('van-1').start('van-1').settle()
  say('van-1')
  submit(code)
  for (const van of VANS) say(van)
  const stopped = { rule: 'it', gateway: 'van-1', state: 'stopped', error: 'it threw Error: no (line 1)' }
  expect(events()).toEqual([1, stopped, 1, 2])
})

test.each([
  ['answers without end', 'a.send(0)', 'a.send(0)', /answered each other/],
  ['doubles its messages', 'a.send(0)', 'a.send(0); a.send(0)', /20 messages a second/],
])('code that %s is stopped', (_, onEvent, onPeer, cause) => {
  const { site, submit, say, events } = fleet()
  submit(`function onEvent(e, a) { ${onEvent} } function onPeer(m, a) { ${onPeer} }`)
  for (const van of VANS) say(van)
  site.run(2 * MINUTE_MS)
  expect(events()[0]).toMatchObject({ state: 'stopped', error: expect.stringMatching(cause) })
})

test('a burst past its share of time is slowed, and loses nothing', () => {
  const { site, core, submit, events } = fleet()
  submit('function onEvent(e, a) { a.state.n = (a.state.n ?? 0) + 1; if (a.state.n % 1000 === 0) a.emit(a.state.n) }')
  for (let count = 0; count < 2000; count++) core('depot').publish({ topic: 'in/a', body: count, qos: 1 })
  site.run(4000)
  expect(events()).toEqual([1000])
  site.run(5000)
  expect(events()).toEqual([1000, 2000])
})

test('an erasure empties the states that name the device', () => {
  const { site, core, submit, say, events } = fleet()
  core('depot').registry.set('devices', 'okafor', { address: 'c4:7c:8d:6a:20:01' })
  submit('function onEvent(e, a) { a.state[e.payload.who] = 1; a.emit(a.state) }')
  say('depot', 'in/a', { who: 'okafor' })
  say('office', 'in/a', { who: 'oka' })
  core('depot').eraser.erase('okafor')
  site.settle()
  for (const gateway of ['depot', 'office']) say(gateway, 'in/a', { who: 'lee' })
  expect(events().slice(2)).toEqual([{ lee: 1 }, { oka: 1, lee: 1 }])
})

test('code without inputs is told what it lacks', () => {
  const { site, owner } = fleet()
  owner.publish(TOPIC, JSON.stringify({ code: ECHO }))
  site.run(1000)
  expect(bodiesOf(owner)).toMatchObject([{ message: expect.stringContaining('active: expected 1 to 16 inputs') }])
})

test('an erasure removes what was sent or emitted with the name, label or topic of the device', () => {
  const { site, core, owner, submit, say, events } = fleet()
  core('depot').registry.set('devices', 'pendant-7', { topic: 'tele/x1', label: 'Mrs Okafor' })
  submit('function onEvent(e, a) { a.emit(e.payload); a.send(e.payload) }')
  owner.drop()
  const onDisk = () =>
    ['depot', 'office'].flatMap((name) => {
      const { log } = core(name)
      const found = []
      log.read(core('depot').log.origin, 0, ({ entries }) => found.push(...entries))
      site.run(500)
      return found.filter(({ topic }) => topic.startsWith('$me/')).map(({ payload }) => Buffer.from(payload).toString())
    })
  for (const who of ['pendant-7', 'call Mrs Okafor', 'tele/x1', 'pendant-70']) say('depot', 'in/a', { who })
  expect(onDisk()).toContain('0 1\n{"who":"pendant-7"}')
  core('depot').eraser.erase('pendant-7')
  site.settle()
  expect(onDisk().join()).not.toMatch(/pendant-7"|Okafor|tele/)
  owner.connect('office', { user: 'ann' })
  site.settle()
  expect(events()).toEqual([{ who: 'pendant-70' }])
})
