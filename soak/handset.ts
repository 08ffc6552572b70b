import type { Random } from '../simulator/random.ts'
import type { GatewayProcess } from './gateway-process.ts'
import { RecordedClient } from './recorded-client.ts'
import type { Recording } from './recording.ts'
import { drawFilters, publishBurst } from './traffic.ts'

const LONGEST_STAY_MS = 80_000
const LONGEST_ABSENCE_MS = 10_000

/** Subscribes once, and then roams. It never unsubscribes or starts clean, so every matching message is owed to it. */
export class Handset {
  subscribed = false
  private readonly client: RecordedClient
  private roaming = false
  private away = false
  private nextStep: NodeJS.Timeout | undefined

  constructor(
    number: number,
    private readonly gateways: readonly GatewayProcess[],
    private readonly random: Random,
    recording: Recording,
  ) {
    this.client = new RecordedClient(`handset-${number}`, number % 2 === 0 ? 4 : 5, recording)
    this.client.onLost = () => this.after(random.between(50, 1000), () => this.arrive())
    this.client.onAccepted = async () => {
      this.client.onAccepted = () => this.stay()
      await Promise.all(drawFilters(random).map(([filter, qos]) => this.client.subscribe(filter, qos)))
      this.subscribed = true
    }
    this.arrive()
  }

  roam(): void {
    this.roaming = true
    // As if it had been roaming for some time, so that a short run has its share of moves.
    this.after(this.random.next() * this.random.next() * LONGEST_STAY_MS, () => this.leave())
  }

  /** Connects if it is away, and stays. */
  settle(): void {
    this.roaming = false
    if (this.away) this.after(0, () => this.arrive())
  }

  private arrive(): void {
    this.away = false
    this.client.connect(this.random.pick(this.gateways))
    // Now and then it moves on in the middle of the handover.
    if (this.roaming && this.random.chance(0.05)) this.after(this.random.between(1, 30), () => this.leave())
  }

  private stay(): void {
    if (!this.roaming) return
    const stayMs = this.random.chance(0.1) ? 1000 : LONGEST_STAY_MS
    this.after(this.random.between(0, stayMs), () => (this.random.chance(0.2) ? this.callAndLeave() : this.leave()))
  }

  /** The exchange may have to be finished at the next gateway. */
  private callAndLeave(): void {
    if (this.roaming) publishBurst(this.client, this.random)
    this.after(this.random.between(0, 10), () => this.leave())
  }

  private leave(): void {
    if (!this.roaming) return
    this.client.leave(this.random.pick(['goodbye', 'reset', 'silence'] as const))
    this.away = true
    this.after(this.random.chance(0.3) ? this.random.between(0, LONGEST_ABSENCE_MS) : 0, () => this.arrive())
  }

  private after(delayMs: number, step: () => void): void {
    clearTimeout(this.nextStep)
    this.nextStep = setTimeout(step, delayMs)
  }
}
