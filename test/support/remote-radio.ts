import { onTestFinished } from 'vitest'
import { stockClient } from './stock-client.ts'

/** Reports whatever `hears` gives ten times a second, until the test ends or the gateway stops. */
export async function remoteRadio(gateway, receiver, hears) {
  const client = await stockClient(gateway.url)
  const timer = setInterval(() => {
    if (!client.connected) return
    for (const sighting of hears()) client.publish(`waypost/sighting/${receiver}`, JSON.stringify(sighting))
  }, 100)
  onTestFinished(() => clearInterval(timer))
}
