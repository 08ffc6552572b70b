import { randomUUID } from 'node:crypto'
import {
  AckPolicy,
  type ConsumerConfig,
  DeliverPolicy,
  type JetStreamManager,
  type StoredMsg,
} from '@nats-io/jetstream'
import type { NatsConnection } from '@nats-io/transport-node'
import type { Clock } from '../../base/clock.ts'
import { mayChain } from './appender.ts'
import { PullConsumer, type Pulled } from './pull-consumer.ts'
import { streamInfo } from './resources.ts'

/** A few messages are asked for one by one, since a consumer costs the cluster far more than a question. */
const SINGLE_READS = 4
const PAGE_BYTES = 512 << 10
const PAGE_WAIT_MS = 1000
/** The cluster removes a consumer whose gateway has gone. */
const ABANDONED_NS = 60e9

export interface StoredMessage {
  at: number
  body: Uint8Array
  /** When the cluster took it, on this gateway's monotonic clock. */
  storedMs: number
}

export interface Extent {
  /** Messages up to here are gone. */
  expired: number
  expiredAgeMs: number
  last: number
  subjects: string[]
  isReplicated: boolean
  mayChain: boolean
}

/** The cluster's wall clock against this gateway's monotonic one. The gateway's wall clock is never trusted. */
interface ClusterTime {
  aheadMs: number
}

/** Reads one stream. Questions go to its leader, so "nothing" is never the answer of a replica that lags. */
export class StreamReader {
  constructor(
    private readonly connection: NatsConnection,
    private readonly manager: JetStreamManager,
    private readonly name: string,
    private readonly clock: Clock,
    private readonly time: ClusterTime,
  ) {}

  async extent(): Promise<Extent> {
    const { state, config } = await streamInfo(this.manager, this.name)
    const oldestMs = Date.parse(state.messages > 0 ? state.first_ts : state.last_ts)
    return {
      expired: state.messages > 0 ? state.first_seq - 1 : state.last_seq,
      expiredAgeMs: Math.max(0, this.clock.monotonicMs() + this.time.aheadMs - oldestMs),
      last: state.last_seq,
      subjects: config.subjects,
      isReplicated: config.num_replicas > 1,
      mayChain: mayChain(config),
    }
  }

  async next(subject: string, after: number): Promise<StoredMessage | undefined> {
    // The client's types have this question only for direct reads, which any replica may answer.
    const question = { seq: after + 1, next_by_subj: subject }
    return this.stored(await this.manager.streams.getMessage(this.name, question))
  }

  async last(subject: string): Promise<StoredMessage | undefined> {
    return this.stored(await this.manager.streams.getMessage(this.name, { last_by_subj: subject }))
  }

  /** The subject's messages past `after`, complete up to a `through` that may fall short of the one asked for. */
  async page(subject: string, after: number, through: number): Promise<{ messages: StoredMessage[]; through: number }> {
    const messages: StoredMessage[] = []
    let reached = after
    while (messages.length < SINGLE_READS && reached < through) {
      const message = await this.next(subject, reached)
      if (!message || message.at > through) return { messages, through }
      messages.push(message)
      reached = message.at
    }
    if (reached >= through) return { messages, through }
    const bulk = await this.bulk(subject, reached)
    return {
      messages: messages.concat(bulk.filter(({ at }) => at <= through)),
      through: Math.min(through, bulk.at(-1)?.at ?? reached),
    }
  }

  /** Where the messages begin that are younger than this. */
  async since(ageMs: number): Promise<number> {
    const startMs = Math.max(0, this.clock.monotonicMs() + this.time.aheadMs - ageMs)
    const policy = { deliver_policy: DeliverPolicy.StartTime, opt_start_time: new Date(startMs).toISOString() }
    const consumer = await this.add(policy)
    consumer.discard()
    return consumer.info.delivered.stream_seq
  }

  /** The caller must `discard` it. */
  open(subject: string, after: number): Promise<PullConsumer> {
    return this.add({ filter_subject: subject, deliver_policy: DeliverPolicy.StartSequence, opt_start_seq: after + 1 })
  }

  delivered({ at, body, timeMs }: Pulled): StoredMessage {
    return { at, body, storedMs: this.onOwnClock(timeMs) }
  }

  /** What a failing consumer has brought is as good as a whole page. */
  private async bulk(subject: string, after: number): Promise<StoredMessage[]> {
    const messages: StoredMessage[] = []
    const consumer = await this.open(subject, after).catch(() => undefined)
    if (consumer && consumer.info.num_pending > 0) {
      const take = (message: Pulled): unknown => messages.push(this.delivered(message))
      await consumer.pull(PAGE_BYTES, PAGE_WAIT_MS, false, take).catch(() => {})
    }
    consumer?.discard()
    return messages
  }

  private async add(config: Partial<ConsumerConfig>): Promise<PullConsumer> {
    const info = await this.manager.consumers.add(this.name, {
      ...config,
      name: randomUUID(),
      ack_policy: AckPolicy.None,
      mem_storage: true,
      num_replicas: 1,
      inactive_threshold: ABANDONED_NS,
    })
    this.time.aheadMs = Date.parse(info.created) - this.clock.monotonicMs()
    return new PullConsumer(this.connection, this.manager, info)
  }

  private stored(message: StoredMsg | null): StoredMessage | undefined {
    return message
      ? { at: message.seq, body: message.data, storedMs: this.onOwnClock(message.time.getTime()) }
      : undefined
  }

  private onOwnClock(clusterMs: number): number {
    return Math.min(this.clock.monotonicMs(), clusterMs - this.time.aheadMs)
  }
}

/** The messages of several subjects, which may overlap, in the stream's order. */
export function inOrder(messages: StoredMessage[]): StoredMessage[] {
  return messages.sort((a, b) => a.at - b.at).filter(({ at }, index) => at !== messages[index - 1]?.at)
}
