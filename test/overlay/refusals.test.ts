import { expect, test } from 'vitest'
import { SECRET, startMember } from '../support/site-process.ts'
import { countingProxy } from './counting-proxy.ts'
import { expectLoggedOnce } from './logged-refusal.ts'

test('a wrong secret is logged once at both ends', async () => {
  const hall = await startMember('hall')
  const proxy = await countingProxy(hall.address)
  const lounge = await startMember('lounge', { secret: `not ${SECRET}`, mesh: [proxy.address] })
  await expectLoggedOnce(proxy, [hall, lounge], 'its secret is not the same')
  expect(hall.log + lounge.log).not.toContain(SECRET)
})
