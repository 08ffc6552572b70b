import { expect, onTestFinished, test } from 'vitest'
import { highestRanking } from '../../gateway/overlay/mesh/rendezvous.ts'
import { eventually } from '../support/gateway-process.ts'
import { expectPeers, startMember } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'

const names = ['hall', 'lounge', 'stairs']
const address = 'c4:7c:8d:6a:10:07'
const OPEN = '0616d2fc401101'
const SHUT = '0616d2fc401100'
const site = {
  places: Object.fromEntries(names.map((name) => [name, {}])),
  receivers: Object.fromEntries(names.map((name) => [name, { place: name }])),
  devices: { badge: { address } },
}

test('a badge that three gateways hear has one story and one reading, though its owner is killed', async () => {
  const first = await startMember(names[0], {}, { site })
  const others = await Promise.all(names.slice(1).map((name) => startMember(name, { mesh: [first.address] }, { site })))
  const gateways = [first, ...others]
  for (const gateway of gateways) {
    await expectPeers(
      gateway,
      names.filter((name) => name !== gateway.name),
    )
  }
  const owner = gateways.find(({ name }) => name === highestRanking(names, 'badge'))
  const [near, far] = gateways.filter((gateway) => gateway !== owner)
  const nurse = await stockClient(far.url)
  await nurse.subscribeAsync(['waypost/location/badge', 'waypost/reading/badge'], { qos: 1 })
  const places = () => nurse.bodies('location/badge').map(({ place }) => place)
  const readings = () => nurse.bodies('reading/badge').map(({ open }) => open)

  const radios = await Promise.all(gateways.map(async ({ name, url }) => ({ name, client: await stockClient(url) })))
  const badge = { room: near.name, data: OPEN }
  const advertising = setInterval(() => {
    for (const { name, client } of radios.filter(({ client }) => client.connected)) {
      const sighting = { address, rssi: name === badge.room ? -50 : -85, data: badge.data }
      client.publish(`waypost/sighting/${name}`, JSON.stringify(sighting))
    }
  }, 200)
  onTestFinished(() => clearInterval(advertising))
  await eventually(() => expect([places().at(-1), readings()]).toEqual([near.name, [true]]))
  const before = places().length

  await owner.kill()
  badge.room = far.name
  await eventually(() => expect(places().at(-1)).toBe(far.name))
  badge.data = SHUT
  await eventually(() => expect(readings().at(-1)).toBe(false))
  expect(readings()).toEqual([true, false])
  expect(new Set(places().slice(before - 1))).toEqual(new Set([near.name, far.name]))
})
