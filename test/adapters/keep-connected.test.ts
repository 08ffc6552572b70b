import { expect, test, vi } from 'vitest'
import { keepConnected } from '../../adapters/keep-connected.ts'
import { adapterHost } from '../support/adapter-host.ts'

function start(connect) {
  const host = adapterHost()
  return { host, adapter: keepConnected({ label: 'Probe', connect, figures: () => ({ count: 1 }) }, host) }
}

test('missing hardware is logged once and retried with back-off', async () => {
  const triedAtMs = []
  const { host, adapter } = start(async () => {
    triedAtMs.push(host.clock.monotonicMs())
    throw new Error('it is absent')
  })
  await host.pass(1)
  await host.pass(70_000)

  const gapsMs = triedAtMs.slice(1).map((atMs, index) => atMs - triedAtMs[index])
  expect(gapsMs).toEqual([1000, 2000, 4000, 8000, 15_000, 15_000, 15_000])
  expect(host.log.warn).toEqual([expect.stringContaining('Probe: it is absent')])
  expect(adapter.status()).toEqual({ state: 'missing', problem: 'it is absent', count: 1 })
})

test('a lost connection is closed before the next is opened, and has no more say', async () => {
  const steps = []
  const reporters = []
  const { host, adapter } = start(async (events) => {
    steps.push('open')
    reporters.push(events)
    events.working('ready')
    return { close: async () => steps.push('close') }
  })
  await host.pass(1)
  reporters[0].lost('unplugged')
  await host.pass(3000)
  reporters[0].lost('a late error')

  expect(steps).toEqual(['open', 'close', 'open'])
  expect(adapter.status().state).toBe('running')
  reporters[1].lost('unplugged')
  expect(host.log.warn).toEqual(Array(2).fill(expect.stringContaining('unplugged')))
})

test('stopping closes a connection that was still opening, and opens no other', async () => {
  const close = vi.fn()
  const connect = vi.fn(() => new Promise((resolve) => setImmediate(resolve, { close })))
  const { host, adapter } = start(connect)
  await adapter.stop()
  expect(close).toHaveBeenCalledOnce()
  await host.pass(60_000)
  expect(connect).toHaveBeenCalledOnce()
})

test('stopping cancels a retry', async () => {
  const connect = vi.fn(() => Promise.reject(new Error('absent')))
  const { host, adapter } = start(connect)
  await host.pass(1)
  await adapter.stop()
  await host.pass(60_000)
  expect(connect).toHaveBeenCalledOnce()
})
