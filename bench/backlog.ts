import { type Broker, startWaypost } from './brokers.ts'
import { encodePublishes, payloadBytes, publishAll, receiveAll, topic } from './load.ts'
import { RawClient } from './raw-client.ts'
import { printTable } from './table.ts'

const residentLimitMb = 200
const roundTimeoutMs = 300_000

/** Buffers messages for a session that is away, and resumes it. Fails if one is lost or the gateway grows too large. */
export async function benchmarkBacklog(): Promise<void> {
  console.log(`  QoS 1 messages of ${payloadBytes} bytes`)
  const rows = [['messages', 'restart', 'fill s', 'drain s', 'peak MB filling', 'peak MB at the end']]
  let worstMb = 0
  for (const messages of [100_000, 1_000_000]) {
    for (const restart of [undefined, 'SIGTERM', 'SIGKILL'] as const) {
      const broker = await startWaypost(['buffers: { messages: 1000000, size: 1GB }'])
      try {
        const { fillS, drainS, filledMb, drainedMb } = await fillAndDrain(broker, messages, restart)
        worstMb = Math.max(worstMb, filledMb, drainedMb)
        const figures = [fillS.toFixed(2), drainS.toFixed(2), filledMb.toFixed(0), drainedMb.toFixed(0)]
        rows.push([messages.toLocaleString('en'), restart ?? 'none', ...figures])
      } finally {
        await broker.stop()
      }
    }
  }
  printTable(rows)
  if (worstMb >= residentLimitMb) throw new Error(`the gateway passed ${residentLimitMb} MB resident`)
}

interface Round {
  fillS: number
  drainS: number
  filledMb: number
  drainedMb: number
}

async function fillAndDrain(broker: Broker, messages: number, restart: NodeJS.Signals | undefined): Promise<Round> {
  /** Seconds from connecting until the work is done. */
  async function timed(work: (client: RawClient) => Promise<void>): Promise<number> {
    const startMs = performance.now()
    let client: RawClient | undefined
    let timeout: NodeJS.Timeout | undefined
    try {
      await new Promise<void>((resolve, reject) => {
        timeout = setTimeout(() => reject(new Error(`not finished after ${roundTimeoutMs} ms`)), roundTimeoutMs)
        client = new RawClient(broker.port, 4, reject)
        work(client).then(resolve, reject)
      })
      return (performance.now() - startMs) / 1000
    } finally {
      clearTimeout(timeout)
      client?.close()
    }
  }

  await timed(async (client) => {
    await client.connect('away', { clean: false })
    await client.subscribe(topic)
  })
  const packets = encodePublishes({ messages, protocolVersion: 4, subscribers: 1 })
  const fillS = await timed(async (client) => {
    await client.connect('publisher')
    await publishAll(client, packets, messages)
  })
  const filledMb = broker.peakResidentMb()
  if (restart) await broker.restart(restart)
  const drainS = await timed((client) => {
    const received = receiveAll(client, messages)
    // The backlog may come in the same read as CONNACK.
    return client.connect('away', { clean: false }).then(() => received)
  })
  return { fillS, drainS, filledMb, drainedMb: broker.peakResidentMb() }
}
