import { spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { loadSite } from '../../gateway/config/load-site.ts'
import { PlaceTree } from '../../gateway/places/place-tree.ts'
import { checkRules } from '../../gateway/rules/check-rules.ts'
import { DryRun } from '../../gateway/rules/dry-run.ts'
import { problemsOf } from '../cli/config-folder.ts'
import { program, temporaryFolder } from '../support/gateway-process.ts'

function rehearse(...args) {
  const { status, stdout, stderr } = spawnSync(process.execPath, [program, 'rules', 'test', ...args], {
    encoding: 'utf8',
  })
  return {
    status,
    stderr,
    messages: stdout
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line)),
  }
}

test.each([
  ['mobihealth', ['11:00:00 Are you all right?', '14:00:00 Are you all right?', '14:00:30 Unwell and not answering']],
  ['night-exit', ['02:17:00 resident-4 went out to the garden']],
  ['cold-chain', ['10:10:00 probe-1 is at 11 °C', '10:40:00 probe-1 is back at 6 °C']],
])('the example %s raises what it should, and nothing else', (name, expected) => {
  const { status, messages } = rehearse(`examples/rules/${name}.yaml`, `examples/rules/${name}.csv`)
  const acts = messages.filter(({ topic }) => !topic.startsWith('waypost/'))
  expect(acts.map(({ time, payload }) => `${time.slice(11, 19)} ${payload}`)).toEqual(expected)
  expect(status).toBe(0)
})

test("a rehearsed alert rule's event is raised, as it is on a gateway", () => {
  const places = new PlaceTree({})
  const { rules } = checkRules([['call', { when: { topic: 'press' }, alert: [{ to: 'staff-*' }] }]], places)
  const events = []
  const dryRun = new DryRun(rules, places, {
    onMessage: ({ payload }) => events.push(JSON.parse(Buffer.from(payload))),
  })
  dryRun.take({ topic: 'press', time: 0, publisher: 'pendant', payload: new Uint8Array() })
  expect(events).toMatchObject([{ state: 'raised' }])
})

test('JSON lines play through proximity, and a line that is not a message is named', () => {
  const [rules, recording] = ['rules.yaml', 'recording.jsonl'].map((name) => join(temporaryFolder(), name))
  writeFileSync(rules, 'rules:\n  too-close: { near: [forklift-*, badge-*], distance: 3m }')
  const at = (time, object, x) => JSON.stringify({ time, topic: `waypost/location/${object}`, payload: { x, y: 0 } })
  const lines = [
    at(1, 'badge-1', 0),
    at(2, 'forklift-1', 20),
    at(4, 'badge-1', 9),
    at(3, 'forklift-1', 2),
    at(5, 'badge-2', 9),
  ]
  writeFileSync(recording, lines.join('\r\n'))
  expect(
    rehearse(rules, recording).messages.map(({ payload: { key, state, distance } }) => [...key, state, distance]),
  ).toEqual([
    ['forklift-1', 'badge-1', 'raised', 2],
    ['forklift-1', 'badge-1', 'cleared', 7],
  ])

  writeFileSync(recording, `${lines[0]}\n{"topic":"a"}`)
  expect(rehearse(rules, recording)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('recording.jsonl:2: expected'),
  })
})

test.each([
  ['a: { when: { topic: t, where: "x >" } }', /^2: rules.a.when.where: expected a condition.*found the end/],
  ['a: { when: { topic: t }, withn: 2min }', /^2: rules.a.withn: unknown key. Did you mean "within"/],
  ['a: { when: { topic: t }, within: 2min }', /^2: rules.a.within: has no meaning in a "when" rule/],
  ['a: { for: 2min }', /^2: rules.a: a rule needs exactly one of when/],
  ['a: { sequence: [{ topic: t }, { not: { topic: u } }] }', /^2: rules.a.sequence: needs "within"/],
  ['a: { near: [x], distance: 3m }', /^2: rules.a.near.*expected two objects/],
  ['a: { when: { topic: t, area: cellar } }', /^2: rules.a: no place "cellar"/],
  ['a: { when: { topic: t, hours: 22:00-06:00 Mars/Base } }', /no time zone "Mars\/Base"/],
  ['a: { when: { topic: t }, scope: night }', /^2: rules.a.scope: no scope "night"/],
  ['a: { when: { topic: t }, publish: { topic: waypost/button/x } }', /^2: rules.a.publish.*may not start with/],
  [
    'a:\n    states:\n      idle: { on: { topic: t }, to: idel }',
    /^4: rules.a.states.idle.*no state "idel". Did you mean "idle"/,
  ],
  ['a: { when: { topic: "#" } }', /^2: rules.a: .* in a loop: a → a/],
])('%j is refused with its line and cause', (rule, cause) => {
  expect(problemsOf(loadSite, `rules:\n  ${rule}`)).toEqual([expect.stringMatching(cause)])
})

test('rules that feed each other through a template are refused, each on its line', () => {
  const rules =
    'rules:\n  a: { when: { topic: in/x }, publish: { topic: out } }\n  b: { when: { topic: out }, publish: { topic: "in/{n}" } }'
  expect(problemsOf(loadSite, rules)).toEqual([
    expect.stringMatching(/^2: .*a → b → a/),
    expect.stringMatching(/^3: .*a → b → a/),
  ])
})
