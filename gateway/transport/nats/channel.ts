import { setTimeout as sleep } from 'node:timers/promises'
import type { PullConsumer } from './pull-consumer.ts'
import type { StoredMessage, StreamReader } from './stream-reader.ts'

/** No further pull starts while this much waits for the other channels or for the site. */
const QUEUE_BYTES = 256 << 10
const MESSAGE_OVERHEAD_BYTES = 256
const PULL_MS = 30_000
const RETRY_MS = 250
/** A consumer that has not brought a message this long after the leader showed it is replaced. */
const LAG_MS = 1500

/** One subject filter's messages in order, from a consumer that is replaced whenever it fails. */
export class SubjectConsumer {
  /** Every message up to here has been queued. */
  complete: number
  private queue: StoredMessage[] = []
  private queuedBytes = 0
  private consumed = 0
  private consumer: PullConsumer | undefined
  private lagTimer: NodeJS.Timeout | undefined
  private onRoom: (() => void) | undefined
  private closed = false

  /** `pullBytes` must hold the largest message. `checkStream` rejects if the stream is no longer the same one. */
  constructor(
    private readonly stream: StreamReader,
    private readonly subject: string,
    after: number,
    private readonly pullBytes: number,
    private readonly onMessage: () => void,
    private readonly checkStream: () => Promise<unknown>,
  ) {
    this.complete = after
    void this.run()
  }

  get empty(): boolean {
    return this.queue.length === 0
  }

  /** Asks the leader whether anything is on its way. `last` is a `seq` that the leader is known to have. */
  async probe(last: number): Promise<void> {
    const message = await this.stream.next(this.subject, this.complete)
    if (!message) {
      this.complete = Math.max(this.complete, last)
      return
    }
    this.accept(message)
    this.lagTimer ??= setTimeout(() => {
      this.lagTimer = undefined
      if (this.consumed < message.at) this.consumer?.interrupt()
    }, LAG_MS)
  }

  takeThrough(at: number): StoredMessage[] {
    const kept = this.queue.findIndex((message) => message.at > at)
    const taken = this.queue.splice(0, kept < 0 ? this.queue.length : kept)
    for (const { body } of taken) this.queuedBytes -= body.length + MESSAGE_OVERHEAD_BYTES
    this.complete = Math.max(this.complete, at)
    if (this.queuedBytes < QUEUE_BYTES) this.onRoom?.()
    return taken
  }

  close(): void {
    this.closed = true
    clearTimeout(this.lagTimer)
    this.consumer?.discard()
    this.consumer = undefined
    this.onRoom?.()
  }

  private async run(): Promise<void> {
    for (let isFirst = true; !this.closed; isFirst = false) {
      // The probes go on meanwhile, and it is they that find a cluster to be lost.
      await this.consume(isFirst).catch(() => {})
      this.consumer?.discard()
      this.consumer = undefined
      await sleep(RETRY_MS, undefined, { ref: false })
    }
  }

  private async consume(isFirst: boolean): Promise<void> {
    // The last consumer may have gone with its stream, and a new stream's `seq` means something else.
    if (!isFirst) await this.checkStream()
    if (this.closed) return
    this.consumed = this.complete
    const consumer = await this.stream.open(this.subject, this.complete)
    this.consumer = consumer
    while (!this.closed) {
      await consumer.pull(this.pullBytes, PULL_MS, true, (message) => {
        this.consumed = message.at
        this.accept(this.stream.delivered(message))
      })
      await this.room()
    }
  }

  private accept(message: StoredMessage): void {
    if (message.at <= this.complete) return
    this.complete = message.at
    this.queue.push(message)
    this.queuedBytes += message.body.length + MESSAGE_OVERHEAD_BYTES
    this.onMessage()
  }

  private async room(): Promise<void> {
    if (this.queuedBytes < QUEUE_BYTES || this.closed) return
    await new Promise<void>((resolve) => {
      this.onRoom = resolve
    })
    this.onRoom = undefined
  }
}
