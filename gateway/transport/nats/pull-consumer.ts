import type { ConsumerInfo, JetStreamManager } from '@nats-io/jetstream'
import { createInbox, type Msg, type NatsConnection } from '@nats-io/transport-node'

const BATCH = 2048
const GRACE_MS = 2000
/** Nothing more for now, the time is up, or the next message would not fit. */
const ENDINGS = /^(404|408) |^409 .*MaxBytes|^409 Batch Completed/i

export interface Pulled {
  at: number
  body: Uint8Array
  /** On the cluster's wall clock. */
  timeMs: number
}

/**
 * A consumer that acknowledges nothing, read in pulls that are bounded in bytes. The client library's own pull by
 * bytes waits for an ending that NATS 2.9 does not send.
 */
export class PullConsumer {
  private count = 0
  private endPull: ((error?: Error) => void) | undefined

  constructor(
    private readonly connection: NatsConnection,
    private readonly manager: JetStreamManager,
    readonly info: ConsumerInfo,
  ) {}

  /** With `isLive` it waits for new messages too. Rejects if the consumer is of no more use. */
  pull(maxBytes: number, waitMs: number, isLive: boolean, onMessage: (message: Pulled) => void): Promise<void> {
    const { connection, info } = this
    return new Promise((resolve, reject) => {
      let left = BATCH
      const end = (error?: Error): void => {
        if (this.endPull !== end) return
        this.endPull = undefined
        clearTimeout(timer)
        subscription.unsubscribe()
        if (error) reject(error)
        else resolve()
      }
      const take = (message: Msg): void => {
        const status = `${message.headers?.code} ${message.headers?.description}`
        const delivery = parseDelivery(message.reply)
        if (!delivery) end(ENDINGS.test(status) ? undefined : new Error(`the consumer has failed: ${status}`))
        // Nothing is acknowledged, so one that was lost on the way shows only in the count.
        else if (delivery.count !== ++this.count) end(new Error('a message was lost on its way'))
        else {
          onMessage({ at: delivery.at, body: message.data, timeMs: delivery.timeMs })
          if (--left === 0 || (!isLive && delivery.pending === 0)) end()
        }
      }
      const subscription = connection.subscribe(createInbox(), {
        callback: (error, message) => {
          if (error) end(error)
          else if (this.endPull === end) take(message)
        },
      })
      const timer = setTimeout(end, waitMs + GRACE_MS, new Error('the consumer does not answer'))
      this.endPull = end
      const request = JSON.stringify({ batch: BATCH, max_bytes: maxBytes, expires: waitMs * 1e6 })
      const subject = `$JS.API.CONSUMER.MSG.NEXT.${info.stream_name}.${info.name}`
      connection.publish(subject, request, { reply: subscription.getSubject() })
    })
  }

  interrupt(): void {
    this.endPull?.(new Error('the pull was interrupted'))
  }

  /** One that cannot be deleted now lapses by itself. */
  discard(): void {
    this.interrupt()
    this.manager.consumers.delete(this.info.stream_name, this.info.name).catch(() => {})
  }
}

/** `$JS.ACK.<stream>.<consumer>.<times>.<at>.<count>.<time>.<pending>`; a longer form has two more tokens after `ACK`. */
function parseDelivery(reply = ''): { at: number; count: number; timeMs: number; pending: number } | undefined {
  const tokens = reply.split('.')
  if (tokens.length < 9) return undefined
  const [at = 0, count = 0, timeNs = 0, pending = 0] = tokens.slice(tokens.length === 9 ? 5 : 7).map(Number)
  return { at, count, timeMs: timeNs / 1e6, pending }
}
