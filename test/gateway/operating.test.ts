import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { expect, onTestFinished, test } from 'vitest'
import { eventually, program, startGateway } from '../support/gateway-process.ts'
import { command } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'

const boiler = { topic: 'zigbee2mqtt/boiler', profile: 'zigbee2mqtt', place: 'cellar' }
const site = { places: { cellar: {} }, devices: { boiler } }

test('status names problems, backlogs and clean sessions, and watch prints the past and then what is live', async () => {
  const gateway = await startGateway({ site: { ...site, archive: { topics: ['alarm/#'] } } })
  const away = await stockClient(gateway.url, { clientId: 'away', clean: false })
  await away.subscribeAsync('door/#', { qos: 1 })
  await away.endAsync()
  const publisher = await stockClient(gateway.url, { clientId: 'desk' })
  await publisher.publishAsync('door/front', 'open\n\u001b[2J', { qos: 1 })

  const { stdout } = await command(gateway, 'status')
  expect(stdout).toContain('1 device; 2 sessions, 1 connected')
  expect(stdout).not.toContain('$waypost/')
  expect(stdout).toContain('! Offline: boiler')
  expect(stdout).toMatch(/away +- +away +1/)
  expect(stdout).toMatch(/desk .* clean session/)

  const watch = spawn(process.execPath, [program, 'watch', '$past/1/door/#', '--config', gateway.configFile])
  onTestFinished(() => watch.kill('SIGKILL'))
  let printed = ''
  watch.stdout.on('data', (chunk) => {
    printed += chunk
  })
  await eventually(() => expect(printed).toBe('$past/1/door/front open\ufffd\ufffd[2J\n'))
  await Promise.all(Array.from({ length: 3000 }, (_, n) => publisher.publishAsync('door/back', String(n), { qos: 1 })))
  await eventually(() => expect(printed.split('\n')).toHaveLength(3002))
  expect(printed).toMatch(/back 2999\n$/)
  watch.kill('SIGINT')
  expect((await once(watch, 'close'))[0]).toBe(0)

  expect(await command(gateway, 'watch', '$near/celar/#')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('"cellar"'),
  })
  expect((await command(gateway, 'watch', 'a#')).code).toBe(2)
})
