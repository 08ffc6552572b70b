import { expect, test } from 'vitest'
import { countingProxy } from '../../overlay/counting-proxy.ts'
import { eventually } from '../../support/gateway-process.ts'
import { expectPeers, startMember, startMesh } from '../../support/site-process.ts'
import { stockClient } from '../../support/stock-client.ts'

test('members are learned from any one, and remembered when that one is gone', async () => {
  const [hall, lounge, stairs] = await startMesh('hall', 'lounge', 'stairs')
  expect(await Promise.all([hall.stop(), lounge.stop(), stairs.stop()])).toEqual([0, 0, 0])
  await Promise.all([lounge.start(), stairs.start()])
  await expectPeers(lounge, ['stairs'])

  const reader = await stockClient(lounge.url)
  await reader.subscribeAsync('alarm/#', { qos: 1 })
  const writer = await stockClient(stairs.url)
  // Far more than a socket takes at once.
  const texts = Array.from({ length: 40 }, (_, index) => String(index).padEnd(200_000))
  await Promise.all(texts.map((text) => writer.publishAsync('alarm/fire', text, { qos: 1 })))
  await eventually(() => expect(reader.texts().map(Number)).toEqual(texts.map(Number)))
})

test('one link survives when both dial, and a gateway may list itself', async () => {
  const proxies = [await countingProxy(), await countingProxy()]
  const mesh = proxies.map(({ address }) => address)
  const [hall, lounge] = await Promise.all([startMember('hall', { mesh }), startMember('lounge', { mesh })])
  proxies[0].leadTo(hall.address)
  proxies[1].leadTo(lounge.address)
  for (let round = 0; round < 2; round++) {
    await expectPeers(hall, ['lounge'])
    await expectPeers(lounge, ['hall'])
    await eventually(() => expect(proxies[0].connections() + proxies[1].connections()).toBe(1))
    for (const proxy of proxies) proxy.cut()
    await expectPeers(hall, [])
    for (const proxy of proxies) proxy.heal()
  }
  expect(hall.log + lounge.log).not.toMatch(/refused|replaced/)
})

test('neither end goes round a configured address, even after a restart', async () => {
  const hall = await startMember('hall')
  const proxy = await countingProxy(hall.address)
  const lounge = await startMember('lounge', { mesh: [proxy.address] })
  await expectPeers(hall, ['lounge'])
  proxy.cut()
  await Promise.all([hall.stop(), lounge.stop()])
  await Promise.all([hall.start(), lounge.start()])
  await proxy.moreDials(3)
  expect(hall.log.match(/Linked to/g)).toHaveLength(1)
  proxy.heal()
  await expectPeers(hall, ['lounge'])
})

test('a taken overlay port stops the start with the cause', async () => {
  const hall = await startMember('hall')
  await expect(startMember('lounge', { listen: hall.address })).rejects.toThrow(/exited with 1.*the port is in use/s)
})
