import { expect, test } from 'vitest'
import { eventually } from '../support/gateway-process.ts'
import { expectPeers, inviteChild, startChild, startMember } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'

test('only the invited topics cross, and only exported ones leave', async () => {
  const hq = await startMember('hq', { secret: undefined })
  const key = await inviteChild(hq, 'van', '--topic', 'alarm/#', '--topic', 'job/#')
  const van = await startChild('van', hq.address, key, { export: ['alarm/#', 'private/#'] })
  await expectPeers(hq, ['van'])
  const clients = { hq: await stockClient(hq.url), van: await stockClient(van.url) }
  for (const client of Object.values(clients)) await client.subscribeAsync(['+/hq', '+/van'], { qos: 1 })
  for (const [name, client] of Object.entries(clients)) {
    for (const kind of ['private', 'job', 'alarm']) await client.publishAsync(`${kind}/${name}`, kind, { qos: 1 })
  }
  await eventually(() => expect(clients.hq.texts('/van')).toEqual(['alarm']))
  await eventually(() => expect(clients.van.texts('/hq')).toEqual(['job', 'alarm']))
})
