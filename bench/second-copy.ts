import { type Broker, startWaypost } from './brokers.ts'
import { encodePublishes, type Load, withClients } from './load.ts'
import { median } from './median.ts'
import { startMesh } from './mesh.ts'
import { race } from './race.ts'
import { printTable } from './table.ts'

const ROUNDS = 10
const SAMPLES = 200
const load: Load = { qos: 1, publishers: 10, subscribers: 1, protocolVersion: 4 }

/** A gateway in a mesh against one that is alone, and so acknowledges without a second copy. */
export async function benchmarkSecondCopy(): Promise<void> {
  const [member, keeper] = (await startMesh(['first', 'second'])) as [Broker, Broker]
  const alone = await startWaypost()
  try {
    const entrants = [
      { name: 'With a second copy', brokers: [member, keeper, member], waitsMs: [] as number[] },
      { name: 'Alone', brokers: [alone], waitsMs: [] as number[] },
    ]
    // The first round is for Node's compiler.
    for (let round = 0; round <= ROUNDS; round++) {
      for (const { brokers, waitsMs } of entrants) {
        const sampled = await timeAcknowledgements(brokers[0] as Broker)
        if (round > 0) waitsMs.push(...sampled)
      }
    }
    console.log(`  From PUBLISH to PUBACK, for ${ROUNDS * SAMPLES} messages sent one at a time`)
    const percentile99 = (values: number[]): number =>
      values.toSorted((a, b) => b - a)[Math.floor(values.length / 100)] as number
    printTable([
      ['', 'median ms', '99th ms'],
      ...entrants.map(({ name, waitsMs }) => [name, median(waitsMs).toFixed(2), percentile99(waitsMs).toFixed(2)]),
    ])
    console.log('  Ten publishers and their subscriber at one gateway')
    await race(entrants, load)
  } finally {
    await Promise.all([member, keeper, alone].map((broker) => broker.stop()))
  }
}

function timeAcknowledgements({ port }: Broker): Promise<number[]> {
  const packet = encodePublishes(load, 1)
  return withClients(load.protocolVersion, async (connect) => {
    const client = await connect(port, 'publisher')
    const waitsMs: number[] = []
    while (waitsMs.length < SAMPLES) {
      const sentMs = performance.now()
      await new Promise<void>((acknowledged) => {
        client.onPacket = (): void => acknowledged()
        client.write(packet)
      })
      waitsMs.push(performance.now() - sentMs)
    }
    return waitsMs
  })
}
