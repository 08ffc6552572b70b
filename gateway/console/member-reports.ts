import type { Clock } from '../log/clock.ts'
import type { Channel, Mesh } from '../overlay/mesh.ts'
import type { HealthFigures } from './host.ts'

const PATIENCE_MS = 1500

export interface ReportedSession {
  client: string
  user?: string | undefined
  gateway: string
  connected: boolean
  /** A client that is not gives up what is published while it is away. */
  persistent: boolean
  subscriptions: string[]
  backlog: number
  place?: string | undefined
}

export interface Reports {
  gateway: { version: string; health: HealthFigures; listeners: readonly string[] }
  sessions: { sessions: ReportedSession[]; total: number }
}

export type Reporters = { [Kind in keyof Reports]: () => Reports[Kind] }

type Message = { id: number; ask: keyof Reports } | { id: number; report: unknown }

/** Asks the members of the site about themselves. A gateway answers even if its own console is off. */
export class MemberReports {
  private readonly channel: Channel<Message>
  /** One round at most for each kind, however many pages ask. */
  private readonly rounds = new Map<keyof Reports, Promise<Map<string, unknown>>>()
  private readonly takers = new Map<number, (member: string, report: unknown) => void>()
  private lastId = 0

  constructor(
    private readonly mesh: Mesh,
    private readonly clock: Clock,
    private readonly own: Reporters,
  ) {
    this.channel = mesh.channel('console', (message, from) => {
      if ('report' in message) this.takers.get(message.id)?.(from, message.report)
      else if (Object.hasOwn(own, message.ask) && mesh.isWritable(from)) {
        this.channel.send(from, { id: message.id, report: own[message.ask]() })
      }
    })
  }

  /** By member, this one first. Those that do not answer in time are left out. */
  gather<Kind extends keyof Reports>(kind: Kind): Promise<Map<string, Reports[Kind]>> {
    const round = this.rounds.get(kind) ?? this.ask(kind).finally(() => this.rounds.delete(kind))
    this.rounds.set(kind, round)
    return round as Promise<Map<string, Reports[Kind]>>
  }

  private async ask(kind: keyof Reports): Promise<Map<string, unknown>> {
    const reports = new Map<string, unknown>([[this.mesh.self, this.own[kind]()]])
    const awaited = new Set(this.mesh.linked())
    if (awaited.size === 0) return reports
    const id = ++this.lastId
    await new Promise<void>((resolve) => {
      const cancel = this.clock.after(PATIENCE_MS, resolve)
      this.takers.set(id, (member, report) => {
        reports.set(member, report)
        awaited.delete(member)
        if (awaited.size > 0) return
        cancel()
        resolve()
      })
      this.channel.broadcast({ id, ask: kind })
    })
    this.takers.delete(id)
    return reports
  }
}
