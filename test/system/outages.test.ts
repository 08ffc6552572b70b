import { expect, test } from 'vitest'
import { startCuttableChild, startCuttableMember } from '../support/cuttable-site.ts'
import { eventually } from '../support/gateway-process.ts'
import { handsetsOfEachKind, publishAt, upTo } from '../support/roaming-handset.ts'
import { expectPeers, startMember, startMesh } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'

const publish = (gateways, from, to) =>
  Promise.all(gateways.map((gateway) => publishAt(gateway, `load/${gateway.name}`, upTo(to).slice(from))))

test('with its old gateway killed, a handset gets what the living have, and the rest when that returns', async () => {
  const [hall, lounge, stairs] = await startMesh('hall', 'lounge', 'stairs')
  const desk = await stockClient(stairs.url)
  await desk.subscribeAsync('waypost/gateway/hall')
  const expectHall = (health) => eventually(() => expect(desk.bodies('hall').at(-1)).toMatchObject(health))
  await expectHall({ online: true, peers: ['lounge', 'stairs'] })
  const handsets = handsetsOfEachKind()
  for (const handset of handsets) {
    await handset.connect(hall)
    await handset.subscribe('load/#')
    await handset.leave()
  }
  await publish([hall, lounge, stairs], 0, 100)

  await hall.kill()
  await publish([lounge, stairs], 100, 200)
  for (const handset of handsets) {
    const startMs = performance.now()
    expect(await handset.connect(lounge), handset.id).toBe(true)
    // The limit is the promise itself. With the link known to be down, there is nothing to wait for but one sync.
    expect(performance.now() - startMs, handset.id).toBeLessThan(2000)
    for (const topic of ['load/lounge', 'load/stairs']) await handset.expectAll(topic, 200)
  }
  await expectHall({ name: 'hall', online: false })
  await expectPeers(lounge, ['stairs'])

  await hall.start()
  for (const handset of handsets) await handset.expectAll('load/hall', 100)
  await expectHall({ online: true, peers: ['lounge', 'stairs'] })
  await publish([hall], 100, 200)
  for (const handset of handsets) {
    await handset.expectAll('load/hall', 200)
    expect(handset.count, handset.id).toBe(600)
  }
})

test.each([
  ['a mesh link', startCuttableMember],
  ['an uplink', startCuttableChild],
])('%s is cut and healed, with both ends killed in between, and nothing is lost', async (_, startFar) => {
  const hall = await startMember('hall')
  const far = await startFar('annexe', hall)
  const ends = [hall, far]
  const readers = ends.flatMap((gateway, index) =>
    handsetsOfEachKind(gateway.name).map((handset) => ({ handset, gateway, topic: `load/${ends[1 - index].name}` })),
  )
  for (const { handset, gateway, topic } of readers) {
    await handset.connect(gateway)
    await handset.subscribe(topic)
  }
  await publish(ends, 0, 100)
  for (const { handset, topic } of readers) await handset.expectAll(topic, 100)

  far.cut()
  for (const gateway of ends) await expectPeers(gateway, [])
  await publish(ends, 100, 200)
  await Promise.all(ends.map((gateway) => gateway.kill().then(() => gateway.start())))
  for (const { handset, gateway } of readers) expect(await handset.connect(gateway), handset.id).toBe(true)
  await publish(ends, 200, 300)
  for (const gateway of ends) await expectPeers(gateway, [])
  for (const { handset, topic } of readers) await handset.expectAll(topic, 100)

  far.heal()
  await publish(ends, 300, 400)
  for (const { handset, topic } of readers) await handset.expectAll(topic, 400)
})
