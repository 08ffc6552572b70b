import fc from 'fast-check'
import { expect, test } from 'vitest'
import { holds } from '../../gateway/filters/conditions/condition-evaluator.ts'
import { heldFor, outlineOf } from '../../gateway/filters/conditions/payload-outline.ts'
import { parseSubscriptionFilter } from '../../gateway/filters/subscription-filter.ts'
import { entry } from '../../gateway/transport/shapes/entry-shapes.ts'

const conditions = [
  'a = 1',
  'not (a = 1 or b.a > 0)',
  'b is null',
  'b.a is not null and a * 2 < 3',
  "a like 'x%' or b = 2",
].map((text) => parseSubscriptionFilter(`$where/${text}/t`).condition)
const crowd = Object.fromEntries(Array.from({ length: 400 }, (_, index) => [`é${index}`, index % 2 ? [] : { index }]))
const { fields } = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 2 }, fc.constantFrom(0, 1, 2, null, 'x', 'x'.repeat(500), [1]), tie('fields')),
  fields: fc
    .tuple(fc.constantFrom({}, {}, crowd), fc.record({ a: tie('value'), b: tie('value') }, { requiredKeys: [] }))
    .map(([first, rest]) => ({ ...first, ...rest })),
}))

test('an outline is one that another site accepts, and never decides otherwise than its payload', () => {
  const answers = new Set()
  const property = fc.property(fields, (body) => {
    const message = { topic: 't', payload: Buffer.from(JSON.stringify(body)), publisher: '', time: 0 }
    const lost = outlineOf(message.payload)
    entry.shape.extras.parse({ relayed: { origin: 'oak@1', seq: 1, lost } })
    for (const condition of conditions) {
      const answer = heldFor(condition, message, lost)
      answers.add(answer)
      expect([undefined, holds(condition, message)]).toContain(answer)
    }
  })
  fc.assert(property, { seed: 1, numRuns: 200 })
  expect(answers).toEqual(new Set([true, false, undefined]))
})
