import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { eventually, startGateway } from '../../support/gateway-process.ts'
import { filesOfGuide } from '../../support/guide-programs.ts'
import { aedesClient, withModule } from '../../support/plugin-gateway.ts'
import { expectPeers, startMember } from '../../support/site-process.ts'
import { stockClient } from '../../support/stock-client.ts'

test("the guide's example", async () => {
  const { folder } = filesOfGuide('plugins.md', (text) => text.replace(':1884', ':0'))
  const gateway = await startGateway({ folder, config: parse(readFileSync(join(folder, 'waypost.yaml'), 'utf8')) })
  const url = `mqtt://127.0.0.1:${gateway.aedesPort}`
  await expect(stockClient(url)).rejects.toThrow('Not authorized')
  const meter = await stockClient(url, { username: 'meter-1', password: 'change-me' })
  await expect(meter.subscribeAsync('meters/#')).rejects.toThrow()
  await meter.subscribeAsync('meters/meter-1/warning')
  for (const watts of [100, 3500]) await meter.publishAsync('meters/meter-1/power', `{"watts": ${watts}}`, { qos: 1 })
  await eventually(() => expect(meter.texts()).toEqual(['too high']))
  meter.publish('meters/meter-2/power', '{"watts": 0}')
  await eventually(() => expect(meter.connected).toBe(false))
})

test("without an authenticate, the gateway's logins apply, also over WebSocket", async () => {
  const config = withModule((aedes) => {
    aedes.preConnect = (client, _, done) => done(null, client.req.url === '/mqtt')
  })
  config.mqtt.aedes.listen = 'ws://127.0.0.1:0'
  const gateway = await startGateway({ config })
  const url = `ws://127.0.0.1:${gateway.aedesPort}/mqtt`
  expect((await stockClient(url)).connected).toBe(true)
  await expect(stockClient(url, { wsOptions: { origin: 'https://example.com' } })).rejects.toThrow('Not authorized')
})

test("an admitted client's session outlives a kill, roams, and gives way to a new role", async () => {
  const config = withModule((aedes) => {
    aedes.authenticate = (client, _, password, done) => {
      client.role = password.toString()
      done(null, true)
    }
  })
  const hello = { clientId: 'meter', username: 'meter', password: 'service', lasting: true }
  const hall = await startMember('hall', {}, { config })
  const meter = await aedesClient(hall, { ...hello, will: { topic: 'job', payload: 'will', qos: 1 } })
  meter.acknowledging = false
  await meter.subscribe('job', { qos: 1 })
  await meter.publish('job', 'acknowledged')
  await hall.kill()
  await hall.start()
  const lounge = await startMember('lounge', { mesh: [hall.address] }, { config })
  await expectPeers(lounge, ['hall'])
  const moved = await aedesClient(lounge, hello)
  expect(moved.connack, hall.log + lounge.log).toMatchObject({ returnCode: 0, sessionPresent: true })
  await (await stockClient(hall.url)).publishAsync('job', 'live', { qos: 1 })
  await moved.next('publish', ({ text }) => text === 'live')
  expect((await moved.texts())[0]).toBe('acknowledged')
  expect((await aedesClient(hall, { ...hello, username: 'other' })).connack.returnCode).toBe(5)
  const changed = await aedesClient(lounge, { ...hello, password: 'handset' })
  expect(changed.connack).toMatchObject({ returnCode: 0, sessionPresent: false })
})

test('a wrong module stops the start, and is named', async () => {
  const missing = { mqtt: { aedes: { module: 'absent.mjs' } } }
  const cases = [
    [missing, /absent\.mjs does not exist/],
    [withModule('export default ('), /hooks\.mjs cannot be loaded: SyntaxError/],
    [withModule('export const hooks = 1'), /must export a function/],
    [withModule('export default async () => { null.x }'), /failed to start: TypeError.*hooks\.mjs:1/],
    [withModule('export default (a) => { a.published = 1 }'), /aedes\.published to something that is not a function/],
    [withModule('export default (a) => { a.authorisePublish = () => {} }'), /Did you mean aedes\.authorizePublish/],
  ]
  const failures = cases.map(async ([config, cause]) => {
    const { message } = await startGateway({ config }).catch((error) => error)
    expect(message).toMatch(/exited with 2:\n(.*\n)*mqtt\.aedes\.module: /)
    expect(message).toMatch(cause)
  })
  await Promise.all(failures)
})
