import { expect, test } from 'vitest'
import { decodeValue, encodeValue } from '../../gateway/store/value-codec.ts'
import { simulate } from '../../simulator/simulation.ts'

const three = ['hall', 'lounge', 'stairs']
const MINUTE_MS = 60_000
const HOUR_MS = 60 * MINUTE_MS
const PAGER = 'http://pager.example/'
const call = {
  when: { topic: 'press' },
  publish: { topic: 'bell', payload: '{n}' },
  webhook: PAGER,
  alert: [{ to: 'staff-*' }, { to: 'boss', after: '1min' }],
}

/** The rule is called `it`, and `owner` runs it. In a mesh, `near` and `far` do not. */
function home(rule = call, { mesh = three, rules = {}, ...layout } = {}) {
  const settings = { site: { places: {}, receivers: {}, devices: {}, rules: { it: rule, ...rules } } }
  const site = simulate({ mesh, settings, ...layout }).run(4000)
  const owner = site.gateway(mesh[0]).core.mesh.ownerOf('rule it')
  const [near = owner, far = owner] = mesh.filter((name) => name !== owner)
  const acts = []
  for (const gateway of site.gateways.values()) {
    const watch = ({ log }) =>
      log.watch({
        revealed: (entry) => entry.origin === log.origin && acts.push([entry.topic, `${Buffer.from(entry.payload)}`]),
      })
    gateway.onStart.add(watch)
    watch(gateway.core)
  }
  function handset(id, at = near, options = {}) {
    const client = site.client(id).connect(at, options).subscribe('$me/alerts')
    const alerts = () => client.received.map((payload) => JSON.parse(payload))
    site.run(500)
    return {
      client,
      alerts,
      states: () => alerts().map(({ state }) => state),
      answer: (id = alerts().at(-1).id) => client.publish('$me/alerts', JSON.stringify({ id })),
    }
  }
  const press = (n = 1, at = far) => site.publish(at, 'press', JSON.stringify({ n })).run(500)
  const published = (topic) => acts.filter(([each]) => each === topic).map(([, payload]) => payload)
  const paged = () => site.webhooks.calls.map(({ body }) => JSON.parse(body).events[0].payload.n)
  return { site, mesh, owner, near, far, handset, press, published, paged }
}

const orders = three.flatMap((first) => three.filter((each) => each !== first).map((second) => [first, second]))

test.each(orders)(
  'after a power cut, with %s back first and then %s, nothing is done again and the rest goes on',
  (...order) => {
    const { site, handset, press, published, paged } = home()
    const [carer, boss] = [handset('staff-1'), handset('boss')]
    for (const n of [1, 2]) press(n) && carer.answer()
    press(3).run(1000)
    for (const name of three) site.crash(name)
    site.run(10_000)
    for (const each of [carer, boss]) each.client.arrivals.length = 0
    for (const name of new Set([...order, ...three])) {
      site.start(name).run(5000)
      if (name === order[0]) for (const each of [carer, boss]) each.client.connect(name)
    }
    expect(carer.alerts()).toMatchObject([{ state: 'raised', events: [{ payload: { n: 3 } }] }])
    site.run(32_000)
    expect(boss.states()).toEqual([])
    site.run(2000)
    boss.answer()
    site.settle()

    for (const each of [carer, boss]) expect(each.states()).toEqual(['raised', 'cleared'])
    expect([published('bell'), paged()]).toEqual([
      ['1', '2', '3'],
      [1, 2, 3],
    ])
  },
)

test.each(['crash', 'stop'])(
  'a gateway that is alone keeps its alerts through a %s, and counts the time that it was off',
  (how) => {
    const { site, owner, handset, press } = home(call, { mesh: ['hall'] })
    const [carer, boss] = [handset('staff-1'), handset('boss')]
    press()
      [how](owner)
      .run(10 * MINUTE_MS)
      .start(owner)
    for (const each of [carer, boss]) each.client.connect(owner)
    site.run(500)
    expect([carer.states(), boss.states()]).toEqual([['raised', 'raised'], ['raised']])
  },
)

test('a clock that is years ahead after a restart abandons no alert', () => {
  const { site, owner, handset, press } = home(call, { mesh: ['hall'] })
  const carer = handset('staff-1')
  press().crash(owner).jumpClock(owner, 1e11).start(owner).run(MINUTE_MS)
  carer.client.connect(owner)
  site.run(500)
  expect(carer.states()).toEqual(['raised', 'raised'])
})

test('after a restart, a step waits for the handsets to connect before it passes on', () => {
  const alert = [{ to: 'staff-1' }, { to: 'staff-2', after: '10s' }, { to: 'boss', after: '10min' }]
  const { site, owner, handset, press } = home({ ...call, alert }, { mesh: ['hall'] })
  const handsets = ['staff-1', 'staff-2', 'boss'].map((id) => handset(id))
  press().crash(owner).run(20_000).start(owner).run(2000)
  for (const each of handsets.toReversed()) each.client.connect(owner)
  site.settle()
  expect(handsets.map(({ alerts }) => alerts().length)).toEqual([2, 1, 0])
})

test.each([0, 1, 5, 20, 100])(
  "a clean stop of the rule's gateway %i ms after a press loses and repeats nothing",
  (ms) => {
    const { site, owner, handset, published } = home()
    const carer = handset('staff-1')
    site.publish(owner, 'press', '{"n":1}').run(ms).stop(owner).run(1000)
    expect(carer.states()).toEqual(['raised'])
    site.start(owner).settle()
    expect(published('bell')).toEqual(['1'])
  },
)

test('a member whose link was too busy for a checkpoint is sent it later, and does nothing again', () => {
  const { site, owner, press, published } = home({ when: call.when, publish: call.publish })
  const { mesh } = site.gateway(owner).core
  mesh.isWritable = () => false
  press()
  delete mesh.isWritable
  site.run(300).crash(owner).settle().start(owner).settle()
  expect(published('bell')).toEqual(['1'])
})

test('a gateway that comes back with an old checkpoint replays nothing from it, however long it has run alone', () => {
  const { site, owner, near, far, press, published, paged } = home()
  site.crash(far).run(10_000)
  for (const n of [1, 2]) press(n, near)
  site.crash(owner).crash(near).start(far).run(5000)
  for (const n of [3, 4, 5, 6]) press(n, far)
  site.start(near).settle().start(owner).settle()
  expect([published('bell').map(Number), paged()]).toEqual(Array(2).fill([1, 2, 3, 4, 5, 6]))
})

test('nor does a standby that has one of version 0.1.0, which kept none on disk since it last ran the rule', () => {
  const { site, far, press, published } = home()
  const { folder } = site.crash(far).gateway(far).disk
  const open = folder.open.bind(folder)
  const stale = open().records.find(({ kind }) => kind === 'rule')
  const { fingerprint, version, offsetMs, beganMs, taken, seen } = decodeValue(stale.value)
  site.start(far).settle()
  for (const n of [1, 2]) press(n, far)
  for (const name of three) site.crash(name)
  folder.open = () => {
    const { records, ...rest } = open()
    const old = { ...stale, value: encodeValue({ fingerprint, version, offsetMs, beganMs, taken, seen }) }
    return { ...rest, records: [...records.filter(({ kind }) => !kind.startsWith('rule')), old] }
  }
  site.start(far).settle()
  press(3, far)
  expect(published('bell')).toEqual(['1', '2', '3'])
})

test.each([1, 10])('a state machine goes on from both sides of a partition, one of them with %i inputs', (count) => {
  const next = (to) => [{ on: { topic: 'step' }, to, publish: { topic: 'bell', payload: `{key} ${to}` } }]
  const { site, near, far, published } = home({ states: { a: next('b'), b: next('c'), c: [] }, per: 'who' })
  const step = (at, who) => site.publish(at, 'step', JSON.stringify({ who })).run(7000)
  step(near, 'first')
  site.cut(far).run(6000)
  for (const who of ['x', 'y']) step(near, who)
  for (let who = 0; who < count; who++) step(far, who)
  site.heal().settle()
  for (const who of ['x', 0]) step(near, who)
  expect(published('bell').filter((each) => /^[x0] /.test(each))).toEqual(['x b', '0 b', 'x c', '0 c'])
})

test.each(['stayed', 'been replaced'])(
  'an alert that was answered while a gateway was off does not ring when that is back, weeks later, and the others have %s',
  (fate) => {
    const { site, mesh, owner, near, far, handset, press } = home(call, { linkDelayMs: 1 })
    for (const name of mesh) site.gateway(name).core.registry.set('gateways', name, { origin: name })
    const carer = handset('staff-1')
    press().crash(far)
    carer.answer()
    site.run(1000)
    for (const name of fate === 'stayed' ? [] : [owner, near]) site.wipe(name).start(name).settle()
    // Only the tables' own timers matter, and weeks of heartbeats would take minutes.
    for (const { clock, core } of site.gateways.values()) {
      const { monotonicMs } = clock
      if (core) clock.monotonicMs = () => monotonicMs() + 30 * 24 * HOUR_MS
    }
    site
      .run(2 * MINUTE_MS)
      .start(far)
      .settle()
    carer.client.connect(far)
    site.settle()
    expect(carer.states()).toEqual(['raised', 'cleared'])
  },
)

test('a handset that was away when it was named is given the alert elsewhere, though its gateway has died', () => {
  const { site, near, far, handset, press } = home()
  const [away, other] = [handset('staff-1'), handset('staff-2', far)]
  away.client.disconnect()
  press().crash(near).run(5000)
  away.client.connect(far)
  site.run(500)
  expect([away.states(), other.states()]).toEqual([['raised'], ['raised']])
})

test.each([
  ['its id and a clean session', 'staff-1'],
  ['another id', 'staff-9'],
])('a phone that replaces a lost one, with %s, is given what is open at once', (_, id) => {
  const { far, handset, press } = home()
  handset('staff-2')
  const lost = handset('staff-1')
  press()
  lost.client.drop()
  expect(handset(id, far, { cleanStart: true }).states().at(-1)).toBe('raised')
  expect(lost.states()).toHaveLength(id === 'staff-1' ? 2 : 1)
})

test('a handset that was away at the answer is told of it once, and does not ring first', () => {
  const { site, near, far, handset, press } = home()
  const [away, other] = [handset('staff-1'), handset('staff-2', far)]
  press()
  away.client.drop()
  other.answer()
  for (const name of [far, near]) site.run(2000) && away.client.connect(name)
  site.settle()
  expect(away.alerts()).toMatchObject([{ state: 'raised' }, { state: 'cleared', by: 'staff-2' }])
})

test('an answer at a gateway that has yet to hear of the alert counts, through a restart', () => {
  const { site, near, far, handset, press } = home()
  const [carer, other] = [handset('staff-1'), handset('staff-2')]
  site.cut(far).run(6000)
  press(1, near)
  carer.client.connect(far)
  carer.answer()
  site.crash(far).start(far).heal().settle()
  expect(other.alerts().at(-1)).toMatchObject({ state: 'cleared', by: 'staff-1' })
})

test('only an admin, or a client that a step names, can answer', () => {
  const { site, near, handset, press } = home()
  for (const role of ['admin', 'sensor', 'handset'])
    site.gateway(near).core.registry.set('users', role, { role, incarnation: '1' })
  const carer = handset('staff-1')
  press()
  const answer = (user) => {
    const client = site.client(`of ${user}`).connect(near, { user }).subscribe('$me/notices')
    client.publish('$me/alerts', JSON.stringify({ id: carer.alerts()[0].id }))
    site.run(500)
    return client.received.map((payload) => JSON.parse(payload).message)
  }
  for (const user of ['sensor', 'handset', undefined])
    expect(answer(user)).toEqual([expect.stringContaining('only an admin')])
  expect(carer.states()).toEqual(['raised'])
  expect(answer('admin')).toEqual([])
  expect(carer.alerts().at(-1)).toMatchObject({ state: 'cleared', by: 'of admin' })
})

test('answers with unknown ids reach no rule and no other member, and what is kept of them is bounded', () => {
  const { site, near, handset } = home()
  const carer = handset('staff-1')
  const crossed = []
  site.tap = ({ type, entries }) => void crossed.push(...(type === 'records' ? [type] : (entries ?? [])))
  for (let id = 0; id < 300; id++) carer.answer(`unknown ${id}`)
  expect(crossed).toEqual([])
  expect(
    site
      .gateway(near)
      .disk.recordKinds()
      .filter((kind) => kind === 'early-answer'),
  ).toHaveLength(32)
})

test("a call that waits for its webhook is made by the rule's next gateway, and not again by the first", () => {
  const { site, owner, press, paged } = home()
  site.webhooks.failing = true
  press().run(2000).crash(owner)
  site.webhooks.failing = false
  site.run(5000)
  expect(paged()).toEqual([1])
  site.start(owner).run(MINUTE_MS)
  expect(paged()).toEqual([1])
})

test.each([1, 2, 3, 4])('a rule hears of the death of its own gateway (seed %i)', (seed) => {
  const watch = {
    when: { topic: 'waypost/gateway/+', where: 'online = false' },
    publish: { topic: 'bell', payload: '{name}' },
  }
  const { site, owner, published } = home(watch, { seed })
  site.crash(owner).settle()
  expect(published('bell')).toEqual([owner])
})

test('a press at QoS 0 between two owners is not lost, nor one while the rule is edited there', () => {
  const { site, owner, near, far, published } = home()
  site.stall(owner).crash(owner).publish(far, 'press', '{"n":1}', 0).run(1000)
  site.gateway(near).core.registry.set('rules', 'it', { ...call, publish: { topic: 'bell', payload: 'now {n}' } })
  site.settle()
  expect(published('bell')).toEqual(['now 1'])
})

test('a gateway whose disk hangs says so within seconds and gives up its rules, until it has been prompt again', () => {
  const { site, owner, near, handset, press, published } = home()
  const carer = handset('staff-1', owner)
  const desk = site.client('desk').connect(near).subscribe(`waypost/gateway/${owner}`, 0)
  const runner = () => site.gateway(near).core.rules.list()[0].gateway
  site.hangDisk(owner, true)
  press(1).run(2500)
  expect(JSON.parse(desk.received.at(-1)).diskProblem).toContain('has not finished')
  expect(runner()).not.toBe(owner)
  expect(site.gateway(near).core.health.figures().failingDisks).toEqual([owner])
  press(2)
  expect(carer.states()).toEqual(['raised', 'raised'])
  site.hangDisk(owner, false).settle()
  expect([runner(), published('bell')]).toEqual([owner, ['1', '2']])
})

test.each(['hangDisk', 'fillDisk'])(
  'a gateway that is alone still rings, pages and takes answers after %s',
  (fault) => {
    const { site, owner, handset, paged } = home(call, { mesh: ['hall'] })
    const carer = handset('staff-1')
    // This is held up until the disk works, and must not hold up the alert.
    carer.client.subscribe('job', 2)
    site[fault](owner, true).gateway(owner).core.publish({ topic: 'job', body: {}, qos: 2 })
    site.publish(owner, 'press', '{"n":1}', 0).run(3000)
    carer.answer()
    expect([carer.states(), paged()]).toEqual([['raised', 'cleared'], [1]])
  },
)

test('an answer that is ahead of its alert keeps it from ringing at a linked member that gets the alert first', () => {
  const { site, owner, near, far, handset, press } = home(call, { relaying: false })
  const [carer, colleague] = [handset('staff-1', owner), handset('staff-2', far)]
  site.cut(owner).run(4000)
  press(1, owner)
  carer.client.connect(near)
  carer.answer()
  site.run(1000).heal(owner, far).settle()
  expect(colleague.states()).not.toContain('raised')
})
