import type { Qos } from '../../gateway/log/publication.ts'
import type { Stage } from '../strand.ts'
import { allGateways, type Feature, NOTICES, TRANSIENT } from './feature.ts'
import { type Delivery, describe, type Message, type Observed, SPREAD_MS } from './observed.ts'
import { Roamer } from './roamer.ts'
import { Senders } from './senders.ts'

const FILTER = '$share/workers/share/#'
const TEMP = 'share-temp'
const OLD = 'retained before the group began'

/** A group's members begin at one gateway. Some come and go there, and the others roam, and so form other groups. */
export class ShareStrand implements Feature {
  private readonly senders: Senders
  private readonly home: string
  private readonly qos: Qos
  private readonly members: { roamer: Roamer; haunts: string[] }[] = []

  constructor(private readonly stage: Stage) {
    const { site, random } = stage
    const gateways = allGateways(stage)
    this.senders = new Senders('share', stage, gateways)
    this.home = random.pick(gateways)
    this.qos = random.pick([1, 2])
    const founder = site.client('share-founder').connect(this.home, TRANSIENT)
    founder.onConnected = (): unknown => founder.publish('share/old', OLD, 1, true)
    for (let count = 2 + random.below(2); count > 0; count--) {
      const roamer = new Roamer(`share-member-${count}`, stage, { window: 32 })
      site.timeline.after(500, () => roamer.connect(this.home).subscribe(FILTER, this.qos).subscribe(NOTICES, 1))
      this.members.push({ roamer, haunts: random.chance(0.5) ? [this.home] : gateways })
    }
    // Each of its sessions ends with its connection, and leaves what was in flight to the others.
    if (this.qos === 1 && this.endures) {
      const roamer = new Roamer(TEMP, stage, { ...TRANSIENT, window: 32 })
      site.timeline.after(500, () => roamer.connect(this.home).subscribe(FILTER, 1))
      this.members.push({ roamer, haunts: [this.home] })
    }
  }

  schedule(): number[] {
    const moves = this.members.flatMap(({ roamer, haunts }) => roamer.wander(haunts))
    for (const afterMs of this.senders.times(8 + this.stage.random.below(10), moves)) {
      this.senders.send(afterMs, { topic: 'share/job', qos: this.qos })
    }
    return moves
  }

  comeToRest(): void {
    for (const { roamer, haunts } of this.members) roamer.comeToRest(haunts)
  }

  check(observed: Observed): void {
    const ids = this.members.map(({ roamer }) => roamer.id)
    const deliveries = ids.flatMap((id) => observed.deliveries(id)).sort((a, b) => a.atMs - b.atMs)
    const old = deliveries.find(({ payload }) => payload === OLD)
    if (old) observed.report('share retained', old.atMs, `${old.client} got a retained message through its group`)
    const messages = observed.messages('share-sender')
    for (const message of messages) {
      const copies = deliveries.filter(({ payload }) => payload === message.payload)
      if (copies.length === 0) this.checkLoss(observed, ids, message)
      else this.checkCopies(observed, ids, message, copies)
    }
    this.checkTurns(observed, deliveries)
  }

  /** Whether a member never leaves the first group, which then never ends. */
  private get endures(): boolean {
    return this.members.some(({ haunts }) => haunts.length === 1)
  }

  private checkLoss(observed: Observed, ids: readonly string[], message: Message): void {
    if (!message.confirmed) return
    const pleas = ids.map((id) => observed.ifToldOfLoss(id, message.startMs))
    observed.report('share lost', message.endMs, `no member got ${describe(message)}`, pleas)
  }

  private checkCopies(observed: Observed, ids: readonly string[], message: Message, copies: readonly Delivery[]): void {
    const { home } = this
    const stayers = ids.filter((id) => id !== TEMP && observed.connections(id).every(({ gateway }) => gateway === home))
    const atHome = copies.filter(({ client }) => stayers.includes(client))
    // At QoS 1, whose turn it was reaches the disk within a second.
    const [first] = atHome
    const other = this.qos === 2 ? atHome[1] : atHome.find(({ client }) => client !== first?.client)
    if (first && other) {
      observed.report('share doubled', other.atMs, `${describe(message)} went twice to the group at ${home}`, [
        this.qos === 1 &&
          observed.wentDown(home, message.startMs, other.atMs) &&
          'share: gateway down before it had saved',
        (observed.outages.wasDestroyed(home, message.startMs, other.atMs) ||
          observed.outages.beforeJoining(home, message.startMs) !== undefined) &&
          'share: group formed again from replicas',
      ])
    }

    // A member that has left without a word is given its share until the gateway finds out.
    const dueMs = message.endMs + 2 * SPREAD_MS
    const isThere = (id: string): boolean =>
      observed.connections(id).some(({ acceptedMs, closedMs }) => acceptedMs < message.startMs && closedMs > dueMs)
    const wasAway = first && this.hasSaidGoodbye(observed, first.client, message.startMs, dueMs)
    // What such a member's session leaves when it ends goes to whoever is there by then.
    const temp = this.members.find(({ roamer }) => roamer.id === TEMP)?.roamer
    const mayBeInherited = observed
      .connections(TEMP)
      .some((each) => each.askedMs < dueMs && each.closedMs < dueMs && (temp?.foundGoneMs(each) ?? 0) > message.startMs)
    if (
      wasAway &&
      !mayBeInherited &&
      stayers.some(isThere) &&
      observed.inTouch(message.gateway, home, message.startMs, dueMs)
    ) {
      observed.report('share held up', dueMs, `${describe(message)} waited for ${first.client}, which was away`)
    }
  }

  private hasSaidGoodbye(observed: Observed, id: string, fromMs: number, untilMs: number): boolean {
    const last = observed.connections(id).findLast(({ askedMs }) => askedMs < untilMs)
    return this.members.some(({ roamer }) => roamer.id === id && last && roamer.foundGoneMs(last) < fromMs - 10)
  }

  /** No member gets two in a row while another has been connected beside it all along. */
  private checkTurns(observed: Observed, deliveries: readonly Delivery[]): void {
    const { home } = this
    const stayers = this.members.filter(({ haunts }) => haunts.length === 1).map(({ roamer }) => roamer.id)
    for (const id of stayers) {
      const own = deliveries.filter(({ client }) => client === id)
      for (const [index, second] of own.entries()) {
        const [fromMs, untilMs] = [(own[index - 1]?.atMs ?? 0) - SPREAD_MS, second.atMs + SPREAD_MS]
        const isThere = (member: string): boolean =>
          observed.connections(member).some(({ acceptedMs, closedMs }) => acceptedMs < fromMs && closedMs > untilMs)
        const isPassedOver = (member: string): boolean =>
          isThere(member) &&
          !deliveries.some(({ client, atMs }) => client === member && atMs > fromMs && atMs < untilMs)
        const passedOver = stayers.find(isPassedOver)
        // What a session leaves in flight when it ends goes to another member out of turn.
        const hasInherited = stayers.includes(TEMP) && !isThere(TEMP)
        if (passedOver && isThere(id) && !hasInherited && observed.inTouch(home, home, fromMs, untilMs)) {
          observed.report('share out of turn', second.atMs, `${id} got two in a row, and ${passedOver} none`)
        }
      }
    }
  }
}
