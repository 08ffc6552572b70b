import type { Qos } from '../../gateway/log/publication.ts'
import type { Arrival } from '../client-socket.ts'
import type { Stage } from '../strand.ts'
import { NOTICES } from './feature.ts'
import { Roamer } from './roamer.ts'

const COMMANDS = '$me/tx'
const ASK_AGAIN_MS = 2000

export type Outcome = 'committed' | 'aborted'

/** What a client means to do in one transaction. */
export interface Plan {
  id: string
  /** Each payload is unique. */
  messages: { topic: string; payload: string }[]
  qos: Qos
  /** The longest pause between two of its steps. */
  pauseMs: number
  ending: 'commit' | 'abort' | 'silence'
  givesCount: boolean
  /** With none, there is no `begin`. */
  options?: {
    timeout: string
    awaitDelivery?: string[]
    awaitReaction?: string[]
    trigger?: string
    if?: Outcome
    vital?: boolean
    shared?: boolean
  }
  timeoutMs: number
  /** The held message that it consumes. */
  job?: { topic: string; payload: string }
  /** The id of the transaction that it reacts to. */
  reactsTo?: string
}

/** A plan that has been begun, and what its client has sent and been told. */
export interface Attempt extends Plan {
  client: string
  begunMs: number
  /** When the client first sent `commit`. */
  askedMs?: number
  /** Its client was told that its session was not present. */
  isLost: boolean
  answers: { atMs: number; state: string; reason?: string }[]
}

export function outcomesTold({ answers }: Attempt): Attempt['answers'] {
  return answers.filter(({ state }) => state === 'committed' || state === 'aborted')
}

/** A roaming client that runs transactions as the reference page tells it to. */
export class Party {
  readonly roamer: Roamer
  readonly attempts: Attempt[] = []
  onMessage: ((arrival: Arrival) => void) | undefined
  private readonly untilConnected: (() => void)[] = []
  private readonly ended = new Set<Attempt>()

  constructor(
    readonly id: string,
    private readonly stage: Stage,
    gateway: string,
    filter: string,
  ) {
    this.roamer = new Roamer(id, stage, { window: 32 })
    const { client } = this.roamer.connect(gateway).subscribe(COMMANDS, 1).subscribe(filter, 1).subscribe(NOTICES, 1)
    const subscribe = client.onConnected
    client.onConnected = (): void => {
      subscribe?.()
      if (!client.sessionPresent) this.startOver()
      for (const action of this.untilConnected.splice(0)) action()
    }
    client.onArrival = (arrival): void => {
      if (arrival.topic === COMMANDS) this.hear(JSON.parse(arrival.payload))
      else if (arrival.topic !== NOTICES) this.onMessage?.(arrival)
    }
  }

  run(plan: Plan): void {
    this.whenConnected(() => {
      const { id, options, messages, job, qos } = plan
      const attempt = { ...plan, client: this.id, begunMs: this.stage.site.timeline.nowMs, isLost: false, answers: [] }
      const put = (topic: string, payload: string) => () =>
        this.roamer.client.publish(`$tx/${id}/${topic}`, payload, qos)
      this.attempts.push(attempt)
      this.take(attempt, [
        ...(options ? [() => this.command({ id, do: 'begin', ...options })] : []),
        ...(job ? [put(`$me/consume/${job.topic}`, job.payload)] : []),
        ...messages.map(({ topic, payload }) => put(topic, payload)),
        () => this.end(attempt),
      ])
    })
  }

  private take(attempt: Attempt, [step, ...rest]: (() => unknown)[]): void {
    if (!step || attempt.isLost) return
    step()
    const { site, random } = this.stage
    const goOn = (): void => this.whenConnected(() => this.take(attempt, rest))
    if (attempt.pauseMs === 0) goOn()
    else site.timeline.after(random.between(0, attempt.pauseMs), goOn)
  }

  private end(attempt: Attempt): void {
    const { id, ending, givesCount, messages, isLost, options } = attempt
    const commits = attempt.askedMs !== undefined || (ending === 'commit' && !isLost)
    if (ending === 'silence' && !isLost) return
    this.ended.add(attempt)
    if (commits) attempt.askedMs ??= this.stage.site.timeline.nowMs
    const count = commits && (givesCount || isLost) ? messages.length : undefined
    this.command({ id, do: commits ? 'commit' : 'abort', count, begun: commits && options ? true : undefined })
  }

  /** What had asked to commit asks again, to learn its outcome. The rest is given up. */
  private startOver(): void {
    const open = this.attempts.filter((attempt) => outcomesTold(attempt).length === 0)
    if (this.attempts.length > 0) this.roamer.client.subscribe(COMMANDS, 1)
    for (const attempt of open) {
      attempt.isLost = true
      this.end(attempt)
    }
  }

  private hear({ id, ...answer }: { id: string; state: string }): void {
    const { timeline } = this.stage.site
    const attempt = this.attempts.find((each) => each.id === id)
    attempt?.answers.push({ atMs: timeline.nowMs, ...answer })
    if (!attempt || answer.state !== 'unknown' || !this.ended.delete(attempt)) return
    timeline.after(ASK_AGAIN_MS, () => this.whenConnected(() => outcomesTold(attempt).length > 0 || this.end(attempt)))
  }

  private command(fields: object): void {
    this.roamer.client.publish(COMMANDS, JSON.stringify(fields))
  }

  private whenConnected(action: () => unknown): void {
    if (this.roamer.client.connected) action()
    else this.untilConnected.push(action)
  }
}
