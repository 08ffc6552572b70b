import { setTimeout as sleep } from 'node:timers/promises'
import type { Random } from '../simulator/random.ts'
import type { GatewayProcess } from './gateway-process.ts'
import { RecordedClient } from './recorded-client.ts'
import type { Recording } from './recording.ts'

const WARDS = 25
const QOS = [1, 2] as const
const MEAN_PAUSE_MS = 1000
const REDIAL_MS = 300

let published = 0

/** What one handset subscribes to. */
export function drawFilters(random: Random): [filter: string, qos: 1 | 2][] {
  const filters = [
    `ward/${random.below(WARDS)}/${random.pick(['call', '#'])}`,
    `$where/level > ${3 + random.below(5)}/${random.chance(0.8) ? `ward/${random.below(WARDS)}/+` : 'alarm/#'}`,
    '$me/notices',
  ]
  return filters.map((filter) => [filter, random.pick(QOS)])
}

/** One to four messages for the same handsets at once, which is what tries their order. No two payloads are alike. */
export function publishBurst(client: RecordedClient, random: Random): void {
  const area = random.chance(0.03) ? 'alarm' : `ward/${random.below(WARDS)}`
  for (let left = 1 + random.below(4); left > 0; left--) {
    const payload = JSON.stringify({ n: ++published, level: random.below(10) })
    client.publish(`${area}/${random.pick(['call', 'vitals'])}`, payload, random.pick(QOS))
  }
}

/** A client that stays at one gateway. */
export class Publisher {
  readonly client: RecordedClient

  constructor(
    gateway: GatewayProcess,
    version: 4 | 5,
    private readonly random: Random,
    recording: Recording,
  ) {
    this.client = new RecordedClient(`publisher-${gateway.name}`, version, recording)
    this.client.onLost = () => setTimeout(() => this.client.connect(gateway), REDIAL_MS)
    this.client.connect(gateway)
  }

  async publishUntil(over: AbortSignal): Promise<void> {
    while (!over.aborted) {
      publishBurst(this.client, this.random)
      await sleep(this.random.between(0, 2 * MEAN_PAUSE_MS))
    }
  }
}
