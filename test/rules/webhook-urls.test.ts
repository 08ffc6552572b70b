import { expect, test } from 'vitest'
import { PlaceTree } from '../../gateway/places/place-tree.ts'
import { checkRule } from '../../gateway/rules/check-rules.ts'

test.each([
  ['https://pager:100%25@pager.example.org/?level=5%', []],
  ['https://pager:100%@pager.example.org/', [expect.stringContaining('%25')]],
  ['pager.example.org', [expect.stringContaining('a URL')]],
])('a webhook at %s is taken only if it can be called', (webhook, expected) => {
  const { problems } = checkRule({ when: { topic: 'press' }, webhook }, new PlaceTree({}))
  expect(problems.map(({ message }) => message)).toEqual(expected)
})
