import { rmSync } from 'node:fs'
import { expect, test } from 'vitest'
import { eventually } from '../support/gateway-process.ts'
import { handsetsOfEachKind, upTo } from '../support/roaming-handset.ts'
import { command, startMesh } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'

const COUNT = 200

async function leaveAt(gateway) {
  const handsets = handsetsOfEachKind()
  for (const handset of handsets) {
    await handset.connect(gateway)
    await handset.subscribe('alarm/#')
    await handset.leave()
  }
  return handsets
}

/** The kill is sent from the callback of the last acknowledgement. */
async function destroyAsItAcknowledges(gateway, topic) {
  const publisher = await stockClient(gateway.url)
  let left = COUNT
  await new Promise((killed, fail) => {
    const acknowledged = (error) => (error ? fail(error) : --left === 0 && killed(gateway.kill()))
    for (const number of upTo(COUNT)) publisher.publish(topic, String(number), { qos: 2 }, acknowledged)
  })
  rmSync(gateway.data, { recursive: true })
}

const statusOf = async (gateway) => (await command(gateway, 'status')).stdout
const secondCopyOf = async (gateway) =>
  JSON.parse((await command(gateway, 'status', '--json')).stdout).health.secondCopy

test('a gateway is destroyed the moment it has acknowledged: handsets get everything from the others', async () => {
  const [hall, lounge, stairs] = await startMesh('hall', 'lounge', 'stairs')
  const handsets = await leaveAt(hall)
  await destroyAsItAcknowledges(hall, 'alarm/fire')

  for (const [index, handset] of handsets.entries()) {
    expect(await handset.connect([lounge, stairs][index % 2])).toBe(true)
    await handset.expectAll('alarm/fire', COUNT)
  }
  expect(await statusOf(lounge)).toContain('! Some messages of hall exist on one gateway only')
  await stairs.kill()
  await eventually(async () => expect(await statusOf(lounge)).toContain('! New messages exist on this gateway only'))
})

test('both gateways of a site are destroyed and replaced in turn, with a restart between, while handsets are away', async () => {
  const [hall, lounge] = await startMesh('hall', 'lounge')
  const handsets = await leaveAt(hall)
  const replace = async (gateway, other) => {
    await gateway.start({ overlay: { ...gateway.overlay, mesh: [other.address] } })
    await eventually(async () => {
      expect(await secondCopyOf(gateway)).toEqual({ at: other.name, complete: true })
      expect(await secondCopyOf(other)).toEqual({ at: gateway.name, complete: true })
    })
  }
  await destroyAsItAcknowledges(hall, 'alarm/fire')
  await replace(hall, lounge)
  await hall.stop()
  await replace(hall, lounge)
  await destroyAsItAcknowledges(lounge, 'alarm/flood')
  await replace(lounge, hall)

  for (const handset of handsets) {
    expect(await handset.connect(lounge)).toBe(true)
    await handset.expectAll('alarm/fire', COUNT)
    await handset.expectAll('alarm/flood', COUNT)
  }
})
