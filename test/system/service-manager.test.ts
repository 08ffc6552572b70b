import { spawn } from 'node:child_process'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { eventually, startGateway, temporaryFolder } from '../support/gateway-process.ts'

/** Stands where systemd would. */
async function notifySocket(path = join(temporaryFolder(), 'notify')) {
  const receiver = spawn('python3', ['test/system/notify-socket.py', path])
  onTestFinished(() => void receiver.kill())
  let heard = ''
  receiver.stdout.on('data', (chunk) => (heard += chunk))
  await eventually(() => expect(existsSync(path)).toBe(true))
  const messages = () => heard.match(/(READY|WATCHDOG)=1/g) ?? []
  return { path, messages }
}

test('the gateway says that it is ready, and feeds the watchdog only while it runs', async () => {
  const { path, messages } = await notifySocket()
  const gateway = await startGateway({ env: { NOTIFY_SOCKET: path, WATCHDOG_USEC: '150000' } })
  await eventually(() => expect(messages().slice(0, 3)).toEqual(['READY=1', 'WATCHDOG=1', 'WATCHDOG=1']))

  gateway.signal('SIGSTOP')
  const before = messages().length
  await sleep(1000)
  // One may have been on its way, and one unread.
  expect(messages().length).toBeLessThanOrEqual(before + 2)
  gateway.signal('SIGCONT')
  await eventually(() => expect(messages().length).toBeGreaterThan(before + 3))
  expect(await gateway.stop()).toBe(0)
})

test('a gateway that cannot start never says that it is ready', async () => {
  const { path, messages } = await notifySocket()
  const { url } = await startGateway()
  await expect(startGateway({ config: { mqtt: { listen: [url] } }, env: { NOTIFY_SOCKET: path } })).rejects.toThrow()
  expect(messages()).toEqual([])
})

test('readiness that cannot be sent is logged once, and sent again', async () => {
  const path = join(temporaryFolder(), 'notify')
  const gateway = await startGateway({ env: { NOTIFY_SOCKET: path, WATCHDOG_USEC: '150000' } })
  await eventually(() => expect(gateway.log).toContain('Cannot tell systemd READY=1'))
  const { messages } = await notifySocket(path)
  await eventually(() => expect(messages().slice(0, 2)).toEqual(['READY=1', 'WATCHDOG=1']))
  expect(gateway.log.match(/Cannot tell systemd/g)).toHaveLength(1)
})
