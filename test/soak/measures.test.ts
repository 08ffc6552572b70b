import { expect, test } from 'vitest'
import { Random } from '../../simulator/random.ts'
import { FAULT_KINDS, planFaults } from '../../soak/fault-plan.ts'
import { countRepeats } from '../../soak/repeats.ts'
import { growthMbPerMinute } from '../../soak/resources.ts'
import { silencesOf } from '../../soak/silences.ts'

const gateways = ['a', 'b', 'c', 'd', 'e']

test('a seed decides the faults, which are of every kind, end in time and never kill the first gateway', () => {
  const plan = (seed) => planFaults(new Random(seed), gateways, 1_200_000)
  expect(plan(1)).toEqual(plan(1))
  expect(plan(1)).not.toEqual(plan(2))
  for (let seed = 1; seed <= 20; seed++) {
    const faults = plan(seed)
    for (const kind of FAULT_KINDS)
      expect(faults.filter((each) => each.kind === kind)).toHaveLength(kind === 'destruction' ? 8 : 10)
    expect(faults.filter(({ kind, gateway }) => ['SIGKILL', 'destruction'].includes(kind) && gateway === 'a')).toEqual(
      [],
    )
    expect(faults.filter(({ atMs, forMs }) => forMs <= 0 || atMs + forMs > 1_200_001)).toEqual([])
  }
})

test('a silence is counted without the outages in it, also where they overlap', () => {
  const run = { sources: ['t'], outputs: [{ topic: 't', atMs: 100 }], beganMs: 0, endMs: 1000 }
  const outages = [
    { fromMs: 300, untilMs: 350 },
    { fromMs: 80, untilMs: 400 },
    { fromMs: 900, untilMs: 5000 },
  ]
  expect(silencesOf(run, outages).map(({ calmMs }) => calmMs)).toEqual([80, 500])
})

test('repeats are told apart by a resend and by QoS 2', () => {
  const publish = (payload) => ({ type: 'publish', payload })
  const deliver = (client, payload, qos) => ({ type: 'deliver', client, topic: 't', payload, qos })
  const twice = (happening) => [happening, happening]
  const deliveries = [...twice(deliver('a', 'x', 1)), ...twice(deliver('b', 'x', 1)), ...twice(deliver('a', 'y', 2))]
  const history = [...twice(publish('x')), publish('y'), ...deliveries, deliver('b', 'y', 2)]
  expect(countRepeats(history)).toEqual({ resent: 2, atQos2: 1 })
})

test('growth is the slope after the warming up', () => {
  const life = [50, 90, 120, 130, 132, 134].map((mb, minute) => ({ atMs: minute * 60_000, residentBytes: mb * 1e6 }))
  expect(growthMbPerMinute(life, 'residentBytes')).toBeCloseTo(2)
})
