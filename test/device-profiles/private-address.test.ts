import { expect, test } from 'vitest'
import { resolvesAddress } from '../../device-profiles/private-address.ts'

// The Core specification's sample data for `ah`: prand 708194 gives the hash 0dfbaa.
const IRK = 'ec0234a357c8ad05341010a60a397d9b'
const ADDRESS = '70:81:94:0d:fb:aa'

test('the sample address resolves, with the key in either byte order, which is left as it was', () => {
  const reversed = Buffer.from(IRK, 'hex').reverse()
  expect(resolvesAddress(IRK, ADDRESS)).toBe(true)
  expect(resolvesAddress(reversed, '70-81-94-0D-FB-AA')).toBe(true)
  expect(reversed.reverse().toString('hex')).toBe(IRK)
})

test.each([
  [IRK, '70:81:94:0d:fb:ab'],
  [IRK, 'f0:81:94:0d:fb:aa'],
  [IRK, 'not an address'],
  [IRK.replace('ec', 'ed'), ADDRESS],
  ['ec02', ADDRESS],
])('%s does not resolve %s', (irk, address) => {
  expect(resolvesAddress(irk, address)).toBe(false)
})
