import { expect, test } from 'vitest'
import { normaliseAddress } from '../../device-profiles/address.ts'

test.each([
  'c4:7c:8d:6a:10:07',
  ' C4:7C:8D:6A:10:07\t',
  'C4-7C-8D-6A-10-07',
  'C4_7C_8D_6A_10_07',
  'c4 7c 8d 6a 10 07',
  'c47c.8d6a.1007',
  'C47C8D6A1007',
  '0xC47C8D6A1007',
])('"%s" is an address', (text) => {
  expect(normaliseAddress(text)).toBe('c4:7c:8d:6a:10:07')
})

test.each(['', 'badge-7', 'c4:7c:8d:6a:10', 'c4:7c:8d:6a:10:07:00', 'c4:7c:8d:6a:10:0g', 'c:47c:8d:6a:10:07'])(
  '"%s" is not',
  (text) => {
    expect(normaliseAddress(text)).toBeUndefined()
  },
)
