import { setTimeout as sleep } from 'node:timers/promises'
import mqtt, { type MqttClient } from 'mqtt'
import { generate } from 'mqtt-packet'
import type { Broker } from './brokers.ts'
import { median } from './median.ts'
import { startMesh } from './mesh.ts'
import { packetType, RawClient } from './raw-client.ts'
import { printTable } from './table.ts'

const names = ['hall', 'lounge', 'stairs']
const hops = 300
const topic = 'alarm/fire'
const timeoutMs = 20_000
/** For the handset's acknowledgement to arrive before it leaves. */
const stayMs = 20

/** Times a handset's move to another gateway, from sending CONNECT to the message that was buffered while it was away. */
export async function benchmarkHandover(): Promise<void> {
  const gateways = await startMesh(names)
  const publishers: MqttClient[] = []
  try {
    for (const { port } of gateways)
      publishers.push(await mqtt.connectAsync(`mqtt://127.0.0.1:${port}`, { reconnectPeriod: 0 }))
    const timesMs = await roam(gateways, publishers)
    const sorted = timesMs.toSorted((a, b) => a - b)
    const figures = [median(timesMs), sorted[Math.ceil(hops * 0.99) - 1], sorted.at(-1)]
    console.log('  Three processes on loopback. CONNECT sent to first buffered message, published at each in turn.')
    printTable([
      ['hops', 'median ms', '99th percentile ms', 'worst ms'],
      [String(hops), ...figures.map((ms) => Number(ms).toFixed(1))],
    ])
  } finally {
    await Promise.all(publishers.map((publisher) => publisher.endAsync(true)))
    await Promise.all(gateways.map((gateway) => gateway.stop()))
  }
}

async function roam(gateways: Broker[], publishers: MqttClient[]): Promise<number[]> {
  const portAt = (hop: number): number => (gateways[hop % gateways.length] as Broker).port
  await visit(portAt(0), async (handset) => {
    await handset.connect('handset', { clean: false })
    await handset.subscribe(topic)
  })
  const timesMs: number[] = []
  for (let hop = 1; hop <= hops; hop++) {
    // The message enters at the old gateway, the new one and the third equally often.
    await publishers[Math.floor(hop / gateways.length) % gateways.length]?.publishAsync(topic, String(hop), { qos: 1 })
    await visit(portAt(hop), async (handset) => {
      const arrived = arrivalOf(handset, String(hop))
      const startMs = performance.now()
      await handset.connect('handset', { clean: false })
      timesMs.push((await arrived) - startMs)
      await sleep(stayMs)
    })
  }
  return timesMs
}

/** Acknowledges whatever comes, and resolves with the time at which `payload` did. */
function arrivalOf(handset: RawClient, payload: string): Promise<number> {
  return new Promise((resolve) => {
    handset.onPacket = (type, bytes, start, end): void => {
      if (type !== packetType.publish) return
      const idAt = start + 2 + bytes.readUInt16BE(start)
      if (bytes.toString('utf8', idAt + 2, end) === payload) resolve(performance.now())
      handset.write(generate({ cmd: 'puback', messageId: bytes.readUInt16BE(idAt) }))
    }
  })
}

function visit(port: number, work: (handset: RawClient) => Promise<void>): Promise<void> {
  let handset: RawClient | undefined
  return inTime('a handover', (resolve, reject) => {
    handset = new RawClient(port, 4, reject)
    work(handset).then(resolve, reject)
  }).finally(() => handset?.close())
}

function inTime(what: string, work: (resolve: () => void, reject: (error: Error) => void) => void): Promise<void> {
  let timer: NodeJS.Timeout
  return new Promise<void>((resolve, reject) => {
    timer = setTimeout(() => reject(new Error(`${what} took more than ${timeoutMs} ms`)), timeoutMs)
    work(resolve, reject)
  }).finally(() => clearTimeout(timer))
}
