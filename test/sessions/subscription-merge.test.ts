import { expect, test } from 'vitest'
import { mergedSubscription } from '../../gateway/sessions/handover/subscription-merge.ts'

const record = (token, began, begins) => ({
  text: 'door/#',
  options: { qos: 1 },
  began: { hall: began },
  tokens: [token],
  spans: [{ begins: { hall: begins } }],
})

test.each([
  ['a copy from before the SUBACK goes on after what the real one has delivered', 'same', 7],
  ['one that was made earlier keeps the range that the later one never had', 'other', 3],
])('of two versions of a subscription, %s', (_, token, after) => {
  const merged = mergedSubscription(record('same', 3, 3), record(token, 4, 7), { hall: 7 }, record(token, 4, 4).spans)
  expect(merged.spans).toEqual([{ begins: { hall: after } }])
})
