import { randomBytes } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import mqtt from 'mqtt'
import { type Broker, freePort, startWaypost } from './brokers.ts'

const timeoutMs = 20_000

/** Gateway processes on loopback, once each is linked to all the others. */
export async function startMesh(names: string[], site?: object): Promise<Broker[]> {
  const secret = randomBytes(24).toString('hex')
  const gateways: Broker[] = []
  const mesh: string[] = []
  try {
    for (const name of names) {
      const listen = `127.0.0.1:${await freePort()}`
      gateways.push(
        await startWaypost({ name, settings: { overlay: { listen, secret, mesh } }, ...(site && { site }) }),
      )
      mesh.push(listen)
    }
    await Promise.all(gateways.map(({ port }, index) => linked(port, names[index] as string, names.length - 1)))
    return gateways
  } catch (error) {
    await Promise.all(gateways.map((gateway) => gateway.stop()))
    throw error
  }
}

async function linked(port: number, name: string, peers: number): Promise<void> {
  const client = await mqtt.connectAsync(`mqtt://127.0.0.1:${port}`, { reconnectPeriod: 0 })
  let count = 0
  client.subscribe(`waypost/gateway/${name}`).on('message', (_, payload) => {
    count = JSON.parse(payload.toString()).peers.length
  })
  const deadlineMs = performance.now() + timeoutMs
  while (count < peers && performance.now() < deadlineMs) await sleep(20)
  await client.endAsync(true)
  if (count < peers) throw new Error(`linking ${name} took more than ${timeoutMs} ms`)
}
