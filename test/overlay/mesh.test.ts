import { expect, test } from 'vitest'
import { eventually } from '../support/gateway-process.ts'
import { expectPeers, startMesh } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'

test('members are learned from any one, and remembered when that one is gone', async () => {
  const [hall, lounge, stairs] = await startMesh('hall', 'lounge', 'stairs')
  await Promise.all([hall.stop(), lounge.stop(), stairs.stop()])
  await Promise.all([lounge.start(), stairs.start()])
  await expectPeers(lounge, ['stairs'])

  const reader = await stockClient(lounge.url)
  await reader.subscribeAsync('alarm/#', { qos: 1 })
  await (await stockClient(stairs.url)).publishAsync('alarm/fire', 'one', { qos: 1 })
  await eventually(() => expect(reader.texts()).toEqual(['one']))
})
