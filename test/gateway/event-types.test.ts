import { expect, test } from 'vitest'
import { eventually, startGateway } from '../support/gateway-process.ts'
import { expectLog } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'
import { AJAR, OPEN, publish, REASON, site, subscriber } from './door-events.ts'

test('publishers of MQTT 3.1.1 and 5 are told why, and subscribers get only what fits', async () => {
  const gateway = await startGateway({ site })
  const watcher = await subscriber(gateway.url, 'door/#')
  const old = await subscriber(gateway.url, '$me/notices', { protocolVersion: 4 })
  const modern = await subscriber(gateway.url, '$me/notices', { protocolVersion: 5 })
  const answers = []
  modern.on('packetreceive', ({ cmd, reasonCode, properties }) => {
    if (reasonCode === 0x99) answers.push([cmd, properties.reasonString])
  })
  for (const qos of [0, 1, 2]) {
    await publish(old, 'door/1', AJAR, { qos })
    await publish(modern, '$at/hall/door/1', AJAR, { qos }).catch(() => {})
  }
  expect(answers).toEqual([
    ['puback', REASON],
    ['pubrec', REASON],
  ])
  for (const client of [old, modern]) {
    await eventually(() =>
      expect(client.bodies('notices')).toMatchObject(Array(3).fill({ type: 'bad-publish', message: REASON })),
    )
  }

  const dying = await stockClient(gateway.url, { will: { topic: 'door/2', payload: 'gone', qos: 1 } })
  dying.stream.destroy()
  await expectLog(gateway, 'was refused: it is not of type "door-event": the payload is not JSON')

  await publish(modern, 'window/1', 'anything')
  await publish(modern, 'door/1', OPEN, { retain: true })
  await expect(publish(modern, 'door/1', '')).rejects.toMatchObject({ code: 0x99 })
  await publish(modern, 'door/1', '', { retain: true })
  const late = await subscriber(gateway.url, 'door/#')
  await Promise.all([watcher.caughtUp(), late.caughtUp()])
  expect(watcher.texts()).toEqual([OPEN, ''])
  expect(late.texts()).toEqual([])
})
