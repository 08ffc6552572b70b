import type { Qos } from '../../gateway/log/publication.ts'
import type { Stage } from '../strand.ts'
import { Roamer } from './roamer.ts'

const MAX_SENDERS = 3

interface Sending {
  topic: string
  qos: Qos
  /** By default it is unique. */
  payload?: string | undefined
  retain?: boolean
  expiresAfterMs?: number | undefined
}

/** A strand's publishers. They stay where they are and keep no session, so nothing is sent twice. */
export class Senders {
  private readonly senders: Roamer[]
  private count = 0

  constructor(
    private readonly strand: string,
    private readonly stage: Stage,
    gateways: readonly string[],
  ) {
    const chosen = new Set(Array.from({ length: MAX_SENDERS }, () => stage.random.pick(gateways)))
    const options = { cleanStart: true, expiryMs: 0 }
    this.senders = [...chosen].map((name) => new Roamer(`${strand}-sender-${name}`, stage, options).connect(name))
  }

  /** From any of them, if it is connected by then. Returns the payload. */
  send(afterMs: number, { topic, qos, payload = `${this.strand} ${++this.count}`, ...rest }: Sending): string {
    const { client } = this.stage.random.pick(this.senders)
    const publish = (): unknown => client.publish(topic, payload, qos, rest.retain, rest.expiresAfterMs)
    this.stage.site.timeline.after(Math.max(0, afterMs), publish)
    return payload
  }

  /** `count` times in the busy period, half of them close to one of the `moments`. */
  times(count: number, moments: readonly number[] = []): number[] {
    const { random, busyMs } = this.stage
    return Array.from({ length: count }, () =>
      moments.length > 0 && random.chance(0.5)
        ? random.pick(moments) + random.between(-60, 60)
        : random.between(0, busyMs),
    )
  }
}
