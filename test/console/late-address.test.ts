import { Server } from 'node:net'
import { expect, onTestFinished, test, vi } from 'vitest'
import { ConsoleServer } from '../../gateway/console/server.ts'
import { adapterHost } from '../support/adapter-host.ts'

test('a console whose address comes up after the start opens then', async () => {
  const listen = vi.spyOn(Server.prototype, 'listen').mockImplementation(function () {
    queueMicrotask(() => this.emit('error', Object.assign(new Error('listen failed'), { code: 'EADDRNOTAVAIL' })))
    return this
  })
  onTestFinished(() => listen.mockRestore())
  const core = adapterHost()
  const server = await ConsoleServer.open({ listen: { host: '127.0.0.1', port: 0 } }, { core }, undefined)
  onTestFinished(() => server?.close())
  expect(core.timers.size).toBe(1)
  await core.retry()
  listen.mockRestore()
  await core.retry()

  await vi.waitUntil(() => server.url, { timeout: 20_000 })
  expect(core.log.warn).toEqual([expect.stringContaining('this machine has no such address')])
})
