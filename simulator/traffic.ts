import type { Qos } from '../gateway/log/publication.ts'
import type { Random } from './random.ts'
import type { SimulatedClient } from './simulated-client.ts'
import type { Simulation } from './simulation.ts'

const EARLY_TOPICS = ['alarm/fire', 'alarm/flood', 'door/front', 'door/back/lock']
/** Not used in the first half of a run, so that subscriptions to them come before their advertisements. */
const LATE_TOPICS = ['job/new', 'alarm/gas/cellar', 'probe/fire']
const PUBLISHER_RETRY_MS = 300

/** What is published in a run. No two messages have the same payload. */
export class Traffic {
  private readonly startMs: number
  private messages = 0

  constructor(
    private readonly site: Simulation,
    private readonly random: Random,
    private readonly busyMs: number,
  ) {
    this.startMs = site.timeline.nowMs
    for (const name of site.gateways.keys()) this.keepPublisherAt(name)
  }

  /** A few messages in quick succession from one gateway's own publisher. */
  burst(afterMs: number): void {
    const gateway = this.random.pick([...this.site.gateways.keys()])
    this.burstFrom(this.site.client(`publisher-${gateway}`), afterMs)
  }

  burstFrom(client: SimulatedClient, afterMs: number, random: Random = this.random): void {
    const topics = afterMs > this.busyMs / 2 ? [...EARLY_TOPICS, ...LATE_TOPICS] : EARLY_TOPICS
    const spreadMs = random.pick([2, 30, 200])
    for (let count = 1 + random.below(5); count > 0; count--) {
      const topic = random.pick(topics)
      const payload = JSON.stringify({ n: ++this.messages, level: random.below(10) })
      const qos = random.pick<Qos>([0, 1, 1, 2, 2])
      this.site.timeline.after(Math.max(0, afterMs + random.between(0, spreadMs)), () =>
        client.publish(topic, payload, qos),
      )
    }
  }

  private keepPublisherAt(gateway: string): void {
    const { timeline } = this.site
    const client = this.site.client(`publisher-${gateway}`)
    // Some resume their session after a crash, and send again what was not acknowledged.
    const options = this.random.chance(0.5) ? {} : { cleanStart: true, expiryMs: 0 }
    const attend = (): void => {
      if (!client.at) client.connect(gateway, options)
      if (timeline.nowMs < this.startMs + this.busyMs + 2000) timeline.after(PUBLISHER_RETRY_MS, attend)
    }
    attend()
  }
}
