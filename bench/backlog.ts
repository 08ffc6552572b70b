import { type Broker, startWaypost } from './brokers.ts'
import { encodePublishes, payloadBytes, Receiver, Sender, topic, withClients } from './load.ts'
import type { ProtocolVersion } from './raw-client.ts'
import { printTable } from './table.ts'
import { smallHeap } from './throughput.ts'

const residentLimitMb = 200
const settings = { buffers: { messages: 1_000_000, size: '1GB' } }

interface Variant {
  name: string
  protocolVersion: ProtocolVersion
  restart?: NodeJS.Signals
  nodeFlags?: string[]
}

const variants: Variant[] = [
  { name: 'MQTT 3.1.1', protocolVersion: 4 },
  { name: 'MQTT 5', protocolVersion: 5 },
  { name: 'after SIGKILL', protocolVersion: 4, restart: 'SIGKILL' },
  { name: 'heap of 128 MB', protocolVersion: 4, nodeFlags: smallHeap },
]

/** Buffers messages for a session that is away, and resumes it. Fails if one is lost or the gateway grows too large. */
export async function benchmarkBacklog(): Promise<void> {
  console.log(`  QoS 1 messages of ${payloadBytes} bytes`)
  const rows = [['', 'messages', 'drain s', 'peak MB']]
  let worstMb = 0
  for (const variant of variants) {
    for (const messages of [100_000, 1_000_000]) {
      const broker = await startWaypost({ settings, nodeFlags: variant.nodeFlags ?? [] })
      const { drainS, peakMb } = await fillAndDrain(broker, messages, variant).finally(broker.stop)
      worstMb = Math.max(worstMb, peakMb)
      rows.push([variant.name, messages.toLocaleString('en'), drainS.toFixed(2), peakMb.toFixed(0)])
    }
  }
  printTable(rows)
  if (worstMb >= residentLimitMb) throw new Error(`the gateway passed ${residentLimitMb} MB resident`)
}

async function fillAndDrain(
  broker: Broker,
  messages: number,
  { protocolVersion, restart }: Variant,
): Promise<{ drainS: number; peakMb: number }> {
  const { port } = broker
  const load = { protocolVersion, qos: 1, publishers: 1, subscribers: 1 } as const
  await withClients(protocolVersion, async (connect) =>
    (await connect(port, 'away', { clean: false })).subscribe(topic),
  )
  await withClients(protocolVersion, async (connect) => {
    const sender = new Sender(await connect(port, 'publisher'), encodePublishes(load, messages), messages, load)
    sender.allow(messages)
    await sender.finished
  })
  const filledMb = broker.peakResidentMb()
  if (restart) await broker.restart(restart)
  const startMs = performance.now()
  await withClients(protocolVersion, async (_, open) => {
    const client = open(port)
    // The backlog may come in the same read as CONNACK.
    const receiver = new Receiver(client, 1, messages)
    await client.connect('away', { clean: false })
    await receiver.finished
  })
  return { drainS: (performance.now() - startMs) / 1000, peakMb: Math.max(filledMb, broker.peakResidentMb()) }
}
