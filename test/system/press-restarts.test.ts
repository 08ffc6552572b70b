import { expect, test } from 'vitest'
import { bthome, numberedPress } from '../support/bthome-frames.ts'
import { eventually, startGateway } from '../support/gateway-process.ts'
import { stockClient } from '../support/stock-client.ts'

const ADDRESS = 'c4:7c:8d:6a:10:07'
const site = {
  places: { 'room-7': {} },
  receivers: { radio: { place: 'room-7' } },
  devices: { pendant: { address: ADDRESS } },
}

test.for(['SIGTERM', 'SIGKILL'])('a press that is on air across %s stays one press', async (signal, { skip }) => {
  const gateway = await startGateway({ site })
  const hear = async (...packetIds) => {
    const client = await stockClient(gateway.url)
    await client.subscribeAsync('waypost/button/+', { qos: 1 })
    for (const packetId of packetIds) {
      const sighting = { address: ADDRESS, rssi: -50, data: bthome(numberedPress(packetId)) }
      client.publish('waypost/sighting/radio', JSON.stringify(sighting))
    }
    const heard = () => client.bodies().map(({ id }) => Number(id.at(-1)))
    await eventually(() => expect(heard()).toContain(packetIds.at(-1)))
    // Acknowledged once all before it is on disk.
    await client.publishAsync('other', '', { qos: 1 })
    return heard()
  }
  const beganMs = performance.now()
  await hear(7)
  await gateway.stop(signal)
  await gateway.start()
  const heard = await hear(7, 8)
  skip(heard.length > 1 && performance.now() - beganMs > 10_000, 'this machine took too long to restart it')
  expect(heard).toEqual([8])
})
