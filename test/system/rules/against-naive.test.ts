import fc from 'fast-check'
import { expect, test } from 'vitest'
import { simulate } from '../../../simulator/simulation.ts'
import { cases, outcomeOf } from '../../rules/naive-evaluator.ts'

const mesh = ['hall', 'lounge', 'stairs']
const keys = ['k1', 'k2']

/** One for each second. A fault falls on the gateway that runs the rule, or on its link to an input's gateway. */
const steps = fc.array(
  fc.record({
    topic: fc.constantFrom('a', 'a', 'b', 'b', 'c'),
    key: fc.constantFrom('k1', 'k1', 'k1', 'k2'),
    value: fc.nat(9),
    side: fc.nat(1),
    fault: fc.constantFrom(...Array(8).fill('none'), 'cut', 'heal', 'crash', 'start'),
    faultAtMs: fc.nat(999),
  }),
  { minLength: 12, maxLength: 24 },
)

function play(rule, script, seed) {
  // With patience for any cut, so that there is one right answer.
  const rules = { it: { ...rule, per: 'key', patience: '1min' } }
  const site = simulate({
    mesh,
    seed,
    linkDelayMs: 40,
    settings: { site: { places: {}, receivers: {}, devices: {}, rules } },
  })
  const owner = site.run(4000).gateway('hall').core.mesh.ownerOf('rule it')
  const sides = mesh.filter((name) => name !== owner)
  const desk = site.client('desk').connect(sides[0]).subscribe('waypost/event/it', 2)
  for (const side of sides) for (const topic of 'abc') site.publish(side, topic, '{}')
  site.run(2000).waits = false
  for (const [n, { topic, key, value, side, fault, faultAtMs }] of script.entries()) {
    site.publish(sides[side], topic, JSON.stringify({ n, key, value })).run(faultAtMs)
    if (fault === 'cut') site.cut(owner, sides[side])
    else if (fault === 'heal') site.heal()
    else if (fault !== 'none') site[fault](owner)
    site.run(1000 - faultAtMs)
  }
  site.heal().start(owner).settle()
  const events = desk.received.map((payload) => JSON.parse(payload))
  return [...new Map(events.map((event) => [event.id, event])).values()]
}

test.each(Object.keys(cases))(
  '%s agrees with the naive evaluator, under reordering and crashes',
  (name) => {
    const { rule, judge } = cases[name]
    let outcomes = 0
    const property = fc.property(steps, fc.nat(), (script, seed) => {
      const events = play(rule, script, seed)
      for (const key of keys) {
        const inputs = script.map((step, n) => ({ ...step, n, at: n })).filter((input) => input.key === key)
        const expected = judge(inputs)
        expect(
          events
            .filter((event) => event.key === key)
            .map(outcomeOf)
            .sort(),
        ).toEqual(expected.sort())
        outcomes += expected.length
      }
    })
    fc.assert(property, { seed: 9, numRuns: Number(process.env.WAYPOST_RULE_RUNS ?? 6), endOnFailure: true })
    expect(outcomes).toBeGreaterThan(0)
  },
  300_000,
)
