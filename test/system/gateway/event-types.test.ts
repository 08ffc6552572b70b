import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { AJAR, OPEN, publish, REASON, site, subscriber } from '../../gateway/door-events.ts'
import { eventually, startGateway, temporaryFolder } from '../../support/gateway-process.ts'
import { command, expectLog, expectPeers, startMember } from '../../support/site-process.ts'
import { stockClient } from '../../support/stock-client.ts'

test.each([4, 5])('a burst that is dear to check lets other clients in between: level %i', async (protocolVersion) => {
  const gateway = await startGateway({ site: 'types: { t: { topic: dear, schema: { pattern: "[a-z]{200}0" } } }' })
  const watcher = await subscriber(gateway.url, ['dear', 'alarm'])
  const [flooder, other] = [await stockClient(gateway.url, { protocolVersion }), await stockClient(gateway.url)]
  watcher.once('message', () => publish(other, 'alarm', 'fire'))
  await Promise.all(Array.from({ length: 24 }, () => publish(flooder, 'dear', `"${'a'.repeat(2300)}0"`)))
  await eventually(() => expect(watcher.received).toHaveLength(25))
  expect(watcher.received.at(-1).topic).toBe('dear')
})

test('what a bridge brings in is checked', async () => {
  const broker = await startGateway()
  const sensor = await stockClient(broker.url)
  await publish(sensor, 'door/1', AJAR, { retain: true })
  await publish(sensor, 'door/2', OPEN, { retain: true })
  const adapters = { brokers: [{ url: broker.url, in: ['door/#'] }] }
  const gateway = await startGateway({ site, config: { name: 'porch', adapters } })
  await expectLog(gateway, REASON)
  const watcher = await subscriber(gateway.url, 'door/#')
  await eventually(() => expect(watcher.texts()).toEqual([OPEN]))
})

test('an imported type holds at another member and after a restart, survives an export, and can be removed', async () => {
  const hall = await startMember('hall')
  const porch = await startMember('porch', { mesh: [hall.address] })
  await expectPeers(porch, ['hall'])
  const folder = temporaryFolder()
  const imported = async (text, ...flags) => {
    writeFileSync(join(folder, 'new.yaml'), text)
    const { stdout, stderr } = await command(hall, 'site', 'import', join(folder, 'new.yaml'), ...flags)
    return stdout + stderr
  }
  writeFileSync(join(folder, 'level.json'), '{"enum": [1.0, "1.0", "007", null, 1e21, "true"], "title": "a: #b"}')
  expect(await imported('types: { level: { topic: level, schema: level.json } }')).toContain('add    types.level')
  const exported = await command(hall, 'site', 'export')
  expect(await imported(exported.stdout, '--prune')).toBe('Nothing to change.\n')

  let client = await stockClient(porch.url, { protocolVersion: 5 })
  await eventually(() => expect(publish(client, 'level', '2')).rejects.toMatchObject({ code: 0x99 }))
  await porch.stop()
  await porch.start()
  client = await stockClient(porch.url, { protocolVersion: 5 })
  await expect(publish(client, 'level', '2')).rejects.toMatchObject({ code: 0x99 })
  await publish(client, 'level', '1')
  await expectPeers(porch, ['hall'])
  expect(await imported('types: {}', '--prune')).toContain('remove types.level')
  await eventually(() => publish(client, 'level', '2'))
})

test.each([
  [false, 'places: {}'],
  [true, site],
])('the validator is loaded only where there are types: %s', async (loaded, site) => {
  const gateway = await startGateway({ site, env: { NODE_DEBUG: 'module' } })
  await publish(await stockClient(gateway.url), 'door/1', OPEN)
  await gateway.stop()
  expect(/node_modules\/(ajv|re2js)/.test(gateway.log)).toBe(loaded)
})
