import fc from 'fast-check'
import { expect, test } from 'vitest'
import { Registry } from '../../gateway/site/registry/registry.ts'
import { simulate } from '../../simulator/simulation.ts'
import { manualClock } from '../support/manual-clock.ts'

const ADDRESS = 'c4:7c:8d:6a:10:08'
const LOUNGE = { label: 'Garden lounge' }
const call = { when: { topic: 'call', area: 'home.up.lounge' } }

/** Two members, which are cut off from each other while `atHall` and `atStairs` edit their registries. */
function clash(atHall, atStairs, more = {}) {
  const places = { 'home.hall': {}, 'home.up': { kind: 'floor' }, 'home.up.lounge': LOUNGE }
  const settings = { site: { places, receivers: {}, devices: {}, rules: {}, ...more } }
  const site = simulate({ mesh: ['hall', 'stairs'], settings }).run(4000)
  const cores = () => ['hall', 'stairs'].map((name) => site.gateway(name).core)
  site.cut('hall', 'stairs').run(100)
  atHall(cores()[0].registry)
  atStairs(cores()[1].registry)
  site.run(100).heal().settle()
  const desk = site.client('desk').connect('hall').subscribe('waypost/event/#')
  return {
    site,
    cores,
    health: (field) => cores().map(({ health }) => health.figures()[field]),
    rulesThatFireOn(topic) {
      site.publish('stairs', topic, '{}').settle()
      return [...new Set(desk.received.map((payload) => JSON.parse(payload).rule))]
    },
  }
}

const removeFloor = (registry) => {
  registry.remove('places', 'home.up.lounge')
  registry.remove('places', 'home.up')
}

test('a rule runs though its place was removed meanwhile, and the place goes with the rule', () => {
  const { site, cores, health, rulesThatFireOn } = clash(removeFloor, (registry) => registry.set('rules', 'call', call))
  expect(rulesThatFireOn('$at/home.up.lounge/call')).toEqual(['call'])
  const warnings = ['home.up', 'home.up.lounge'].map(
    (name) => `places.${name} was removed, but is kept: rules.call uses it.`,
  )
  expect(health('siteWarnings')).toEqual([warnings, warnings])

  cores()[0].registry.remove('rules', 'call')
  site.settle()
  expect(cores().map(({ registry }) => registry.places.has('home.up'))).toEqual([false, false])
  expect(health('siteWarnings')).toEqual([undefined, undefined])
})

test.each([
  ['a device', 'devices', { address: ADDRESS, place: 'home.up.lounge' }],
  ['a receiver', 'receivers', { place: 'home.up.lounge' }],
  ['a door', 'places', { doors: ['home.up.lounge'] }],
  ['a zone', 'places', { members: ['home.up.lounge'] }],
  ['a scope', 'scopes', { area: 'floor@home.up.lounge' }],
  ['a pattern', 'rules', { any: [{ topic: 'call', area: 'home.*.lounge' }] }],
  ['a state named like a key', 'rules', { states: { alert: { on: call.when, to: 'alert' } } }],
])('a removed place is kept whole for %s', (_, kind, entry) => {
  const { cores, health } = clash(removeFloor, (registry) => registry.set(kind, 'user', entry))
  for (const { registry } of cores()) {
    expect(registry.get('places', 'home.up.lounge')).toEqual(LOUNGE)
    expect(registry.places.enclosing('home.up.lounge', 'floor')).toBe('home.up')
  }
  expect(health('siteProblems')).toEqual([undefined, undefined])
})

test('a floor is kept for a rule that reaches it from a room', () => {
  const { rulesThatFireOn } = clash(
    (registry) => registry.remove('places', 'home.up'),
    (registry) => registry.set('rules', 'call', { when: { topic: 'call', area: 'floor@home.up.lounge' } }),
  )
  expect(rulesThatFireOn('$at/home.up.lounge/call')).toEqual(['call'])
})

test('a removed scope keeps its members for a rule, and gives no rights', () => {
  const members = ['publisher at *']
  const { cores, rulesThatFireOn } = clash(
    (registry) => registry.remove('scopes', 'night'),
    (registry) => registry.set('rules', 'call', { when: { topic: 'call' }, scope: 'night' }),
    { scopes: { night: { members, managers: ['ada'] } } },
  )
  expect(rulesThatFireOn('call')).toEqual(['call'])
  expect(cores().map(({ registry }) => registry.get('scopes', 'night'))).toEqual([{ members }, { members }])
})

test('of two rules that close a loop, the one that alerts goes on, and health names the other', () => {
  const alerting = { when: { topic: 'call' }, publish: { topic: 'lamp' }, alert: { to: 'nurse' } }
  const { health, rulesThatFireOn } = clash(
    (registry) => registry.set('rules', 'ring', alerting),
    (registry) => registry.set('rules', 'echo', { when: { topic: 'lamp' }, publish: { topic: 'call' } }),
  )
  expect(rulesThatFireOn('call')).toEqual(['ring'])
  const problems = [expect.stringMatching(/^rules.echo: .* loop: echo → ring → echo/)]
  expect(health('siteProblems')).toEqual([problems, problems])
})

test('the same entries are kept in whatever order the records arrive, and after a restart', () => {
  const open = (stored = new Map()) =>
    new Registry({ gateway: 'hall', clock: manualClock(), stored, save: (key, value) => stored.set(key, value) })
  const source = open()
  const places = { 'a.one': {}, 'b.one': {}, 'b.two': {}, c: { doors: ['d'] }, d: { doors: ['e'] }, e: {} }
  const receivers = { first: { place: 'a' }, second: { place: 'b' } }
  source.applySiteFile({ places, receivers, devices: {}, rules: { call: { when: { topic: 't', area: '*.two' } } } })
  for (const name of ['a.one', 'b.two', 'd', 'e']) source.remove('places', name)
  const records = [...source.records()]
  const orders = fc.shuffledSubarray(records, { minLength: records.length })
  fc.assert(
    fc.property(orders, (order) => {
      const stored = new Map()
      const copy = open(stored)
      for (const record of order) copy.merge(record)
      for (const { kept } of [copy, open(stored)]) {
        expect(kept.map(({ name }) => name).sort()).toEqual(['a.one', 'b.two', 'd'])
      }
    }),
  )
})
