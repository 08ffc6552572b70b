import { onTestFinished } from 'vitest'
import { command } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'

const address = 'c4:7c:8d:00:00:01'
export const site = {
  places: { hall: {}, lounge: {}, porch: {} },
  receivers: { east: { place: 'hall' }, west: { place: 'lounge' } },
  devices: { badge: { address } },
}

/** A remote radio that hears the badge until the test ends. */
export async function radio(gateway, receiver, rssi) {
  const client = await stockClient(gateway.url)
  const timer = setInterval(() => client.publish(`waypost/sighting/${receiver}`, JSON.stringify({ address, rssi })), 50)
  onTestFinished(() => clearInterval(timer))
  return client
}

export const listed = async (gateway) => JSON.parse((await command(gateway, 'survey', '--list', '--json')).stdout)
