import { createRequire } from 'node:module'
import { expect, test, vi } from 'vitest'
import { Mqtt3 } from '../../../gateway/endpoint/mqtt3.ts'

// This needs a process of its own: any test client fills the same cache.
test('answering a client does not fill the packet library with a buffer for every number', () => {
  const raw = vi.fn()
  new Mqtt3(4, { writer: { raw } }).answer({ cmd: 'suback', messageId: 0xfffe, granted: [1] })
  expect(raw.mock.calls[0][0].toString('hex')).toBe('9003fffe01')
  expect(Object.keys(createRequire(import.meta.url)('mqtt-packet/numbers').cache).length).toBe(0)
})
