import { expect, test } from 'vitest'
import { defaultLimits } from '../../gateway/broker/limits.ts'
import { simulate } from '../../simulator/simulation.ts'
import { home, MINUTE_MS, mesh, statesAt, tickets, unanswered } from './ruled-home.ts'

const fridgeWarm = {
  when: { topic: 'reading/+', where: "device like 'fridge%' and temperature > 8" },
  for: '1min',
  per: 'device',
  publish: { topic: 'alarm/fridge', payload: '{device} is at {temperature} °C' },
}

test('what lasts is raised once, by each key, and cleared by a message that is known not to meet it', () => {
  const { site, near, far, say, on, events } = home(fridgeWarm)
  say(near, '$at/a/reading/x', { device: 'fridge-1', temperature: 9 })
  say(far, 'reading/y', { device: 'fridge-2', temperature: 9 }, 30_000)
  say(near, 'reading/y', { device: 'fridge-2', temperature: 4 })
  say(far, 'reading/x', { device: 'fridge-1', battery: 50 })
  say(far, 'reading/x', { device: 'fridge-1', temperature: 11.5 }, 28_000)
  expect(events()).toEqual([])
  site.run(2 * MINUTE_MS)
  say(far, 'reading/x', { device: 'fridge-1', temperature: 5 }).settle()

  expect(events().map(({ key, state, uncertain }) => [key, state, uncertain])).toEqual([
    ['fridge-1', 'raised', undefined],
    ['fridge-1', 'cleared', undefined],
  ])
  expect(events()[0].events[0]).toMatchObject({ topic: 'reading/x', place: 'a', payload: { temperature: 9 } })
  expect(on('alarm')).toEqual(['fridge-1 is at 11.5 °C'])
})

test('a message that no part of the rule can want stays where it entered', () => {
  const crossed = []
  const tap = ({ type, entries = [] }) => {
    if (type !== 'second-copy') crossed.push(...entries.filter(({ topic }) => topic.startsWith('reading')))
  }
  const { near, say } = home(fridgeWarm, { tap })
  say(near, 'reading/z', { device: 'boiler', temperature: 60 }).settle()
  expect(crossed).toEqual([])
})

test('an answer that is slow to arrive still counts, and a call with none fires once', () => {
  const { site, near, far, say, events } = home(unanswered)
  say(far, 'answer', { room: 0 })
  for (const room of [1, 2]) say(near, 'call', { room }, 10)
  site.run(19_000).cut(far)
  say(far, 'answer', { room: 1 }, 2000).heal().settle()
  expect(events()).toMatchObject([{ key: 2 }])
  expect(events()[0].uncertain).toBeUndefined()
})

test('with a gateway cut off it decides after its patience, and says that it is uncertain', () => {
  const { site, near, far, say, events } = home(unanswered)
  say(far, 'answer', { room: 0 }).cut(far)
  say(near, 'call', { room: 1 }, 24_000)
  expect(events()).toEqual([])
  site.run(2000)
  expect(events()).toMatchObject([{ key: 1, uncertain: true }])
})

test('a sequence is uncertain only if its inputs are too close in time to be ordered', () => {
  const { site, near, far, events } = home(
    { sequence: [{ topic: 'one' }, { topic: 'two' }] },
    { delayBetween: () => 20 },
  )
  for (const gapMs of [0, 500]) {
    // At QoS 0, since an acknowledgement would take a round trip.
    site.publish(near, 'one', '{}', 0).run(gapMs).publish(far, 'two', '{}', 0).run(3000)
  }
  site.settle()
  expect(events().map(({ uncertain }) => uncertain)).toEqual([true, undefined])
})

test('a jump of the wall clock neither fires a timer nor holds it up', () => {
  const { site, owner, near, say, events } = home(unanswered)
  say(near, 'call', { room: 1 }).jumpClock(owner, 1e11).jumpClock(near, -1e11).run(15_000)
  expect(events()).toEqual([])
  site.run(7000)
  expect(events()).toHaveLength(1)
})

test.each([0, 5, 50, 1000, 19_950, 20_105, 20_200, 25_000])(
  'a restart %i ms after a call loses and doubles nothing',
  (ms) => {
    const site = simulate({
      mesh: ['hall'],
      settings: { site: { places: {}, receivers: {}, devices: {}, rules: { it: unanswered } } },
    })
    const desk = site.client('desk').connect('hall').subscribe('waypost/event/#').disconnect()
    site.publish('hall', 'call', '{"room":1}').run(ms).crash('hall').start('hall').run(MINUTE_MS)
    desk.connect('hall')
    site.settle()
    expect(desk.received).toHaveLength(1)
  },
)

test.each([0, 50, 1500, 10_000, 20_150, 21_000, 22_000])(
  'its gateway dies %i ms after a call: another goes on',
  (ms) => {
    for (const seed of [1, 2]) {
      const { site, owner, near, far, say, events } = home(unanswered, { seed })
      say(near, 'call', { room: 1 }, 0)
      say(far, 'call', { room: 2 }, 50)
      say(near, 'answer', { room: 2 }, ms).crash(owner).run(MINUTE_MS)
      expect(events().length).toBeGreaterThan(0)
      site.start(owner).run(MINUTE_MS)
      expect(new Set(events().map(({ id, key }) => `${key} ${id}`)).size).toBe(1)
      expect(events()[0].key).toBe(1)
    }
  },
)

test('a new rule does not fire for what was published before it', () => {
  const { site, near, far, say, events } = home(undefined)
  say(far, 'press', { n: 1 }, 300)
  site.gateway(near).core.registry.set('rules', 'it', { when: { topic: 'press' } })
  site.run(200)
  say(far, 'press', { n: 2 }, 500)
  expect(events().map(({ events }) => events[0].payload.n)).toEqual([2])
})

test("a van's backlog is judged by when it entered, not by when it arrives", () => {
  const { site, say, events } = home(fridgeWarm, { uplinks: { van: 'hall' } })
  site.gateway('van').core.registry.remove('rules', 'it')
  say('van', 'reading/x', { device: 'fridge-1', temperature: 4 }, 2000).cut('van', 'hall')
  for (const [temperature, forMs] of [
    [9, 30_000],
    [4, MINUTE_MS],
    [10, 90_000],
    [4, MINUTE_MS],
  ]) {
    say('van', 'reading/x', { device: 'fridge-1', temperature }, forMs)
  }
  site.heal().settle()
  expect(events().map(({ state, events }) => [state, events[0].payload.temperature])).toEqual([
    ['raised', 10],
    ['cleared', 10],
  ])
})

test('an interpretation drives a state machine, whose timers act and whose state is retained', () => {
  const health = {
    interpret: { heart: { topic: 'heart' }, room: { topic: 'climate' } },
    labels: [
      { label: 'critical', if: 'heart.rate > 140 and room.temperature < 30' },
      { label: 'ok', if: 'heart.rate > 0' },
    ],
    staleAfter: '5min',
    per: 'who',
  }
  const machine = {
    states: {
      calm: [{ on: { rule: 'health', where: "state = 'critical'" }, to: 'worried' }],
      worried: [
        { on: { rule: 'health', where: "state = 'ok'" }, if: 'seconds > 5', to: 'calm' },
        {
          after: '30s',
          to: 'alarm',
          publish: { topic: 'alarm/{key}', payload: { who: '{key}', was: '{event.previous}' } },
        },
      ],
      alarm: [],
    },
    per: 'key',
  }
  const { site, near, far, desk, say, events } = home(machine, { rules: { health } })
  say(far, 'climate', { who: 'a/#', temperature: 20 })
  for (const rate of [70, 150, 70]) say(near, 'heart', { who: 'a/#', rate }, 2000)
  site.run(6 * MINUTE_MS)

  expect(events('health').map(({ state }) => state)).toEqual(['unknown', 'ok', 'critical', 'ok', 'unknown'])
  expect(events().map(({ state }) => state)).toEqual(['calm', 'worried', 'alarm'])
  expect(desk.arrivals.find(({ topic }) => topic === 'alarm/a%2F%23').payload).toBe('{"who":"a/#","was":"worried"}')
  const late = site.client('late').connect(far).subscribe('waypost/state/it/+')
  site.settle()
  expect(JSON.parse(late.received[0])).toMatchObject({ key: 'a/#', state: 'alarm' })
})

test("a client's rule, and its removal, outlast a crash once they are acknowledged", () => {
  const site = simulate({ mesh: ['hall'] })
  const owner = site.client('owner').connect('hall').subscribe('$me/rules/echo')
  for (const rule of [JSON.stringify({ when: { topic: 'heat' } }), '']) {
    site.run(2000)
    owner.publish('$me/rules/echo', rule)
    site.run(100).crash('hall').start('hall').run(1000)
    owner.connect('hall')
    site.run(1000).publish('hall', 'heat', '1').run(2000)
    expect(owner.received).toHaveLength(1)
  }
})

test("a client's own rule reaches it alone, as it roams, and ends with its session", () => {
  const { site, near, far, say, on } = home(undefined)
  const rule = { when: { topic: 'heat' }, over: '1min', of: 'value', having: 'mean > 5 and count >= 2' }
  const handset = site
    .client('handset')
    .connect(near)
    .subscribe('$me/#')
    .publish('$me/rules/warm', JSON.stringify(rule))
  const mine = (topic) =>
    handset.arrivals.filter((each) => each.topic === topic).map(({ payload }) => JSON.parse(payload))
  handset.publish('$me/rules/loud', JSON.stringify({ ...rule, publish: { topic: 'alarm/x' } }))
  // A notice that is unacknowledged when it moves would come again.
  site.run(100)
  handset.connect(far)
  site.run(1000)
  for (const value of [4, 8]) say(near, 'heat', value, 10_000)
  site.run(MINUTE_MS)

  expect(mine('$me/rules/warm')).toMatchObject([
    { state: 'raised', mean: 6 },
    { state: 'cleared', count: 1 },
  ])
  expect(mine('$me/notices')).toMatchObject([
    { type: 'bad-publish', message: expect.stringContaining('cannot have publish') },
  ])
  expect(on('')).toEqual([])
  handset.connect(near, { cleanStart: true })
  site.settle()
  expect(site.gateway(far).core.rules.list()).toEqual([])
})

test("a removed rule's retained states go with it, and no other's", () => {
  const { site, near, far, say } = home(tickets, { rules: { other: tickets } })
  say(near, 'ticket', { id: 7 }, 2000)
  expect(statesAt(site, far)).toHaveLength(2)
  site.gateway(near).core.registry.remove('rules', 'it')
  site.run(1000)

  expect(statesAt(site, far)).toEqual(['waypost/state/other/7'])
})

test.each([
  ['another machine', { ...tickets, per: 'room' }],
  ['one without states', { when: { topic: 'ticket' } }],
])("a rule's retained states go when it is changed to %s", (_what, changed) => {
  const { site, near, far, say } = home(tickets)
  say(near, 'ticket', { id: 7 }, 2000)
  site.gateway(near).core.registry.set('rules', 'it', changed)
  site.run(1000)

  expect(statesAt(site, far)).toEqual([])
})

test.each(['near', 'owner'])('states that a partition made after a removal at %s go once it has healed', (remover) => {
  const { site, say, ...at } = home(tickets)
  site.cut(at.near).run(10_000).gateway(at[remover]).core.registry.remove('rules', 'it')
  const other = remover === 'near' ? at.far : at.near
  say(other, 'ticket', { id: 8 }, 10_000)
  expect(statesAt(site, other)).toEqual(['waypost/state/it/8'])
  site.heal().settle().run(MINUTE_MS)

  expect(mesh.flatMap((name) => statesAt(site, name))).toEqual([])
})

test("the clearing of a state reaches its place's subscribers, and fires no rule", () => {
  const watch = { when: { topic: 'waypost/state/it/+' }, publish: { topic: 'alarm/ticket', payload: '{state}' } }
  const { site, near, say, on } = home(tickets, { rules: { watch } })
  const display = site.client('display').connect(near).subscribe('$near/a/waypost/state/#')
  say(near, '$at/a/ticket', { id: 7 }, 2000)
  site.gateway(near).core.registry.remove('rules', 'it')
  site.settle()

  expect(display.received).toEqual([expect.stringContaining('open'), ''])
  expect(on('alarm/')).toEqual(['open'])
})

test('what a rule retains on ever new topics stops at retainedSize, and is still delivered', () => {
  const it = { when: { topic: 'ticket' }, publish: { topic: 'board/{id}', payload: '{state}', retain: true } }
  const site = simulate({
    mesh: ['hall'],
    settings: {
      site: { places: {}, receivers: {}, devices: {}, rules: { it } },
      limits: { ...defaultLimits, retainedSize: 5000 },
    },
  })
  const desk = site.client('desk').connect('hall').subscribe('board/#')
  for (let id = 0; id < 30; id++) site.publish('hall', 'ticket', JSON.stringify({ id, state: 'open' })).run(100)
  site.publish('hall', 'ticket', JSON.stringify({ id: 0, state: 'shut' })).run(100)

  const { retained } = site.gateway('hall').core
  expect(desk.received).toHaveLength(31)
  expect(retained.bytes).toBeLessThan(6000)
  expect(Buffer.from(retained.get('board/0').payload).toString()).toBe('shut')
})

test('what a van took while its parent was off counts, though the outage is longer than the rule has run', () => {
  const site = simulate({ mesh: ['hq'], uplinks: { van: 'hq' } })
  site.gateway('hq').core.registry.set('rules', 'it', { when: { topic: 'call' } })
  const desk = site.client('desk').connect('hq').subscribe('waypost/event/it').drop()
  site
    .run(MINUTE_MS)
    .crash('hq')
    .publish('van', 'call', '{}')
    .run(10 * MINUTE_MS)
    .start('hq')
    .settle()
  desk.connect('hq')
  site.run(1000)
  expect(desk.received).toHaveLength(1)
})
