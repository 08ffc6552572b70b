import { generate } from 'mqtt-packet'
import { type Broker, startWaypost } from './brokers.ts'
import { encodePubacks, Sender, withClients } from './load.ts'
import { median } from './median.ts'
import { type ProtocolVersion, packetType, type RawClient } from './raw-client.ts'
import { printTable } from './table.ts'

const clients = 100
const counts = [100, 10_000]
const messages = 30_000
const rounds = 5

interface Kind {
  name: string
  filter(number: number): string
  /** A message that matches that filter alone. All have one length. */
  message(number: number): { topic: string; payload: string }
}

const padded = (number: number): string => String(number).padStart(5, '0')
/** On a grid of about 100 m. */
const spot = (number: number): string =>
  `${(51 + Math.floor(number / 100) / 1000).toFixed(4)},${(1 + (number % 100) / 700).toFixed(4)}`

const kinds: Kind[] = [
  {
    name: '$where',
    filter: (number) => `$where/device = 'probe-${padded(number)}' and temperature > 8/reading/#`,
    message: (number) => ({ topic: 'reading/cold', payload: `{"device":"probe-${padded(number)}","temperature":9.5}` }),
  },
  {
    name: '$near',
    filter: (number) => `$near/30m@${spot(number)}/alarm/#`,
    message: (number) => ({ topic: `$at/${spot(number)}/alarm/fall`, payload: 'somebody has fallen' }),
  },
]

/** The gateway's processor time for a QoS 1 message that matches one subscription among few, and among many. */
export async function benchmarkSelective(): Promise<void> {
  console.log(`  ${clients} clients; each message matches one subscription, and each subscription has its turn.`)
  const rows = [['CPU µs a message', ...counts.map((count) => count.toLocaleString('en')), 'ratio']]
  for (const kind of kinds) {
    for (const version of [4, 5] as const) {
      const costs: number[] = []
      for (const count of counts) {
        const broker = await startWaypost()
        costs.push(await measure(broker, version, kind, count).finally(broker.stop))
      }
      const [few = 0, many = 0] = costs
      rows.push([
        `${kind.name}, MQTT ${version === 4 ? '3.1.1' : 5}`,
        few.toFixed(1),
        many.toFixed(1),
        (many / few).toFixed(2),
      ])
    }
  }
  printTable(rows)
}

function measure(broker: Broker, protocolVersion: ProtocolVersion, kind: Kind, count: number): Promise<number> {
  return withClients(protocolVersion, async (connect) => {
    let received = 0
    let afterRead = (): void => {}
    for (let index = 0; index < clients; index++) {
      const client = await connect(broker.port, `subscriber-${index}`)
      await client.subscribe(Array.from({ length: count / clients }, (_, each) => kind.filter(each * clients + index)))
      acknowledgeAll(client, (more) => {
        received += more
        afterRead()
      })
    }
    const packets = Buffer.concat(
      Array.from({ length: messages }, (_, index) => {
        const header = { cmd: 'publish', qos: 1, messageId: index + 1, dup: false, retain: false } as const
        return generate({ ...header, ...kind.message((index * 7919) % count) }, { protocolVersion })
      }),
    )
    const publisher = await connect(broker.port, 'publisher')
    const costs: number[] = []
    for (let round = 0; round <= rounds; round++) {
      const before = broker.cpuSeconds()
      const sender = new Sender(publisher, packets, messages, { qos: 1, publishers: 1 })
      const arrived = new Promise<void>((resolve) => {
        afterRead = (): void => void (received >= messages && resolve())
      })
      sender.allow(messages)
      await Promise.all([sender.finished, arrived])
      if (received !== messages) throw new Error(`${received} deliveries of ${messages} messages`)
      received = 0
      if (round > 0) costs.push(((broker.cpuSeconds() - before) * 1e6) / messages)
    }
    return median(costs)
  })
}

function acknowledgeAll(client: RawClient, onRead: (count: number) => void): void {
  const packetIds: number[] = []
  client.onPacket = (type, bytes, start): void => {
    if (type === packetType.publish) packetIds.push(bytes.readUInt16BE(start + 2 + bytes.readUInt16BE(start)))
  }
  client.afterRead = (): void => {
    const taken = packetIds.splice(0)
    if (taken.length > 0) client.write(encodePubacks(taken))
    onRead(taken.length)
  }
}
