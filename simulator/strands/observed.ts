import type { Evidence, Violation } from '../checker-case.ts'
import { type Excuse, type Excused, mildest } from '../checker-excuses.ts'
import { Outages, type Period } from '../checker-outages.ts'
import type { Happening } from '../history.ts'

export const NEVER = Number.POSITIVE_INFINITY
/** News crosses the slowest tree in this time, with a sync at its start. */
export const SPREAD_MS = 300
/** What nobody waits for is on disk within a second. */
export const FLUSH_MS = 1000
/** A handover may be under way for this long after its CONNECT. */
export const HANDOVER_MS = 1500
/** How long a working gateway may take over what it owes. */
export const PATIENCE_MS = 4000

export type FeatureViolationKind =
  | `retained ${'stale' | 'missing' | 'differs'}`
  | `will ${'lost' | 'unwanted' | 'early' | 'late' | 'repeated'}`
  | `expired ${'message' | 'early'}`
  | `session ${'outlived' | 'expired early'}`
  | `share ${'lost' | 'doubled' | 'held up' | 'out of turn' | 'retained'}`
  | `past ${'lost' | 'excess' | 'repeated' | 'out of order' | 'false gap'}`
  | `G7 ${'blackout' | 'old place' | 'not told'}`
  | `G10 ${'unheard' | 'late' | 'doubled' | 'wrong place' | 'early' | 'silent' | 'rang again' | 'left ringing'}`
  | `G10 ${'withdrawn' | 'not done' | 'done twice' | 'forgotten'}`
  | `tx ${'partial' | 'two outcomes' | 'early' | 'out of order' | 'repeated' | 'dependency'}`
  | `tx ${'undecided' | 'aborted' | 'unseen'}`
  | `agent ${'missed' | 'not cancelled'}`
  | `hold ${'lost' | 'not ended'}`
  | `user ${'read' | 'wrote' | 'denied' | 'refused' | 'not shut out' | 'inherited'}`

/** An excuse, if it applies. */
export type Plea = Excuse | false | undefined

export type Delivery = Extract<Happening, { type: 'deliver' }>

export interface Connection {
  gateway: string
  askedMs: number
  acceptedMs: number
  present: boolean
  closedMs: number
  closedBy?: 'client' | 'gateway'
}

/** Something that was done at a gateway between `startMs` and `endMs`: for certain if `confirmed`, else perhaps. */
export interface Write {
  gateway: string
  startMs: number
  endMs: number
  confirmed: boolean
}

export interface Message extends Write {
  client: string
  topic: string
  payload: string
  qos: number
}

export function touches(periods: readonly Period[], fromMs: number, untilMs: number): boolean {
  return periods.some((period) => period.fromMs <= untilMs && period.untilMs >= fromMs)
}

/** A run's history as the strands' checks ask about it, and what they find. */
export class Observed {
  readonly violations: Violation[] = []
  readonly gateways: string[]
  /** Without the time that it takes to recover from each. */
  readonly faults: Outages
  private readonly byClient = new Map<string, Happening[]>()

  constructor(
    readonly evidence: Evidence,
    readonly outages: Outages,
    private readonly excused: Excused = {},
  ) {
    this.faults = new Outages(evidence.history, evidence.wires, 0)
    this.gateways = [...new Set(evidence.wires.flatMap(({ between }) => between))]
    for (const happening of evidence.history) {
      if (!('client' in happening)) continue
      if (!this.byClient.get(happening.client)?.push(happening)) this.byClient.set(happening.client, [happening])
    }
  }

  /** It is a violation unless one of the `pleas` applies. Then the mildest is counted. */
  report(kind: FeatureViolationKind, atMs: number, detail: string, pleas: readonly Plea[] = []): void {
    const excuse = mildest(pleas.map((plea) => plea || undefined))
    if (excuse) this.excused[excuse] = (this.excused[excuse] ?? 0) + 1
    else this.violations.push({ kind, atMs, detail })
  }

  /** `name`, if the client's session was split in that time. */
  ifSplit(name: Excuse, client: string, fromMs: number, untilMs: number): Excuse | undefined {
    return touches(this.splits(client), fromMs, untilMs) ? name : undefined
  }

  /** `name`, if the gateway went down before it had to have saved what it did then. A failing disk is another excuse. */
  ifForgotten(name: Excuse, gateway: string, atMs: number): Excuse | undefined {
    if (this.wentDown(gateway, atMs, atMs + FLUSH_MS)) return name
    return this.outages.diedAlone(gateway, atMs, FLUSH_MS) ? 'unsaved: died with no member in reach' : undefined
  }

  of<Type extends Happening['type']>(client: string, type: Type): Extract<Happening, { type: Type }>[] {
    return (this.byClient.get(client) ?? []).filter((each) => each.type === type) as Extract<
      Happening,
      { type: Type }
    >[]
  }

  connections(client: string): Connection[] {
    const connections: Connection[] = []
    for (const each of this.byClient.get(client) ?? []) {
      const last = connections.at(-1) as Connection
      if (each.type === 'connect') {
        connections.push({
          gateway: each.gateway,
          askedMs: each.atMs,
          acceptedMs: NEVER,
          present: false,
          closedMs: NEVER,
        })
      } else if (each.type === 'connack') Object.assign(last, { acceptedMs: each.atMs, present: each.present })
      else if (each.type === 'closed') Object.assign(last, { closedMs: each.atMs, closedBy: each.by })
    }
    return connections
  }

  /** What the clients whose ids begin so have published, in order of time. */
  messages(clientPrefix: string): Message[] {
    const messages: Message[] = []
    for (const [client, happenings] of this.byClient) {
      if (!client.startsWith(clientPrefix)) continue
      let open: Message[] = []
      for (const each of happenings) {
        if (each.type === 'publish') {
          const { gateway, topic, payload, qos, atMs } = each
          open.push({ client, gateway, topic, payload, qos, startMs: atMs, endMs: NEVER, confirmed: false })
          messages.push(open.at(-1) as Message)
        } else if (each.type === 'puback') {
          const message = open.find(({ payload, confirmed }) => payload === each.payload && !confirmed)
          if (message) Object.assign(message, { endMs: each.atMs, confirmed: true })
        } else if (each.type === 'closed') open = []
      }
    }
    return messages.sort((a, b) => a.startMs - b.startMs)
  }

  /** Without notices. */
  deliveries(client: string): Delivery[] {
    return this.of(client, 'deliver').filter(({ topic }) => topic !== '$me/notices')
  }

  gaps(client: string): { atMs: number; cause: string; count?: number; gateways?: string }[] {
    return this.notices(client, 'gap')
  }

  refusedTopics(client: string): string[] {
    return this.notices<{ topic: string }>(client, 'bad-publish').map(({ topic }) => topic)
  }

  private notices<Notice>(client: string, wanted: string): Notice[] {
    const notices = this.of(client, 'deliver').filter(({ topic }) => topic === '$me/notices')
    return notices.map(({ atMs, payload }) => ({ atMs, ...JSON.parse(payload) })).filter(({ type }) => type === wanted)
  }

  /** Applies if a small limit dropped messages after that time, and the client was told so. */
  ifToldOfLoss(client: string, afterMs: number): Plea {
    const { smallLimits } = this.evidence
    const causes = [
      smallLimits.includes('buffers') && 'messages',
      smallLimits.some((each) => each !== 'tail') && 'missing',
    ]
    const wasTold = this.gaps(client).some(({ atMs, cause }) => atMs >= afterMs && causes.includes(cause))
    return wasTold && 'feature: loss told in a gap notice'
  }

  /** Whether both gateways, and all between them, worked throughout. */
  inTouch(a: string, b: string, fromMs: number, untilMs: number): boolean {
    return !this.outages.during(a, b, fromMs, untilMs)
  }

  wentDown(gateway: string, fromMs: number, untilMs: number): boolean {
    return touches(this.faults.crashes(gateway), fromMs, untilMs)
  }

  /** Whether the gateway went down before it had to have on disk what it did at that time. */
  mayHaveForgotten(gateway: string, atMs: number): boolean {
    const failing = this.outages.fullDisks(gateway).filter((period) => touches([period], atMs, atMs + FLUSH_MS))
    return this.wentDown(gateway, atMs, Math.max(atMs + FLUSH_MS, ...failing.map(({ untilMs }) => untilMs)))
  }

  /** When `to` must have heard of what `from` had at `sinceMs`. */
  heardBy(from: string, to: string, sinceMs: number): number {
    let startMs = sinceMs
    for (const { fromMs, untilMs } of this.outages.between(from, to)) {
      if (fromMs <= startMs + SPREAD_MS) startMs = Math.max(startMs, untilMs)
    }
    return startMs + SPREAD_MS
  }

  /** Whether `gateway` must know of the write at that time: it has heard, and has not lost that in a crash since. */
  mustKnow(gateway: string, write: Write, atMs: number): boolean {
    if (!write.confirmed) return false
    if (this.outages.wasDestroyed(gateway, write.startMs, atMs)) return this.hasLearnedAgain(gateway, write, atMs)
    if (gateway === write.gateway) return write.endMs <= atMs
    for (let heardMs = this.heardBy(write.gateway, gateway, write.endMs); heardMs <= atMs; ) {
      const crash = this.faults.crashes(gateway).find(({ fromMs }) => fromMs >= heardMs)
      if (!crash || crash.fromMs > atMs || !this.mayHaveForgotten(gateway, heardMs)) return true
      heardMs = this.heardBy(write.gateway, gateway, crash.fromMs)
    }
    return false
  }

  /** A replacement knows what every other member knew when it linked to them. */
  private hasLearnedAgain(gateway: string, write: Write, atMs: number): boolean {
    const death = this.faults
      .crashes(gateway)
      .find(({ fromMs, untilMs }) => this.outages.wasDestroyed(gateway, fromMs, untilMs))
    const startMs = death?.untilMs ?? NEVER
    const others = this.gateways.filter((other) => other !== gateway && this.outages.inOneMesh(other, gateway))
    return others.some(
      (other) => this.heardBy(other, gateway, startMs) + FLUSH_MS <= atMs && this.mustKnow(other, write, startMs),
    )
  }

  /** Of two writes to one thing, whether the last writer is `later` for certain. Only a wrong clock leaves it open. */
  replaces(later: Write, earlier: Write): boolean {
    if (!later.confirmed || later.startMs <= earlier.startMs) return false
    if (later.gateway === earlier.gateway && earlier.confirmed) return true
    if (!this.clockJumped && earlier.endMs + 5 < later.startMs) return true
    return this.mustKnow(later.gateway, earlier, later.startMs)
  }

  clockJumpedAt(gateway: string): boolean {
    return this.evidence.history.some((each) => each.type === 'clock-jump' && each.gateway === gateway)
  }

  get clockJumped(): boolean {
    return this.evidence.history.some(({ type }) => type === 'clock-jump')
  }

  /**
   * When the client's session may have been in two versions: from a connection to one gateway while another that had
   * the session was down or cut off from it, until they had been in touch again.
   */
  splits(client: string): Period[] {
    const splits: Period[] = []
    const heldUntil = new Map<string, number>()
    for (const { gateway, askedMs, acceptedMs } of this.connections(client)) {
      for (const [holder, untilMs] of heldUntil) {
        const joining = holder === gateway && this.outages.beforeJoining(gateway, askedMs)
        if (joining) splits.push({ fromMs: askedMs, untilMs: joining.untilMs + HANDOVER_MS })
        if (holder === gateway || untilMs < askedMs) continue
        const outage = this.outages
          .apart(holder, gateway)
          .findLast((each) => touches([each], askedMs, askedMs + HANDOVER_MS))
        const releasedMs = (outage?.untilMs ?? askedMs) + HANDOVER_MS
        if (outage) splits.push({ fromMs: askedMs, untilMs: releasedMs })
        if (untilMs === NEVER ? acceptedMs < NEVER : outage) heldUntil.set(holder, releasedMs)
      }
      heldUntil.set(gateway, NEVER)
    }
    return splits
  }
}

export function describe({ payload, topic, gateway, startMs }: Message): string {
  return `"${payload}" (${topic}, published at ${gateway} at ${startMs.toFixed(1)})`
}
