import assert from 'node:assert'
import type { Cancel } from '../../base/clock.ts'
import { StateMachine } from '../../base/state-machine.ts'
import type { Entry } from '../../log/entry.ts'
import { type Frontier, isWithin, joined } from '../../log/frontier.ts'
import { isBackbone } from '../../log/origin.ts'
import { CLAIM_TRANSITIONS, type ClaimState } from '../../sessions/handover/handover-states.ts'
import type { ArrivedVersion } from '../../sessions/handover/landing.ts'
import type { SessionSummary, SessionVersion } from '../../sessions/handover/session-version.ts'
import type { Identity } from '../../sessions/identity.ts'
import type { SessionCopy } from '../links/messages.ts'
import type { Network } from '../links/network.ts'
import type { OverlayPorts } from '../ports.ts'
import type { Directory } from './directory.ts'
import { epochOf, type Ownership, turnOf, visitsKnownTo, withVisit } from './ownership.ts'
import type { WholeCopy } from './session-replica.ts'

type Dated = Pick<SessionSummary, 'connectedAgoMs'>

export interface Offer {
  version: SessionVersion
  entries: readonly Entry[]
}

/** A new session would get its backlog out of order, so one that is at another site is waited for this much longer. */
const ABROAD_WAIT_MS = 3900

type Ports = Pick<OverlayPorts, 'clock' | 'logger'>

/** One gateway's search for a session whose client has just connected to it. */
export class Claim {
  readonly offers = new Map<string, Offer | ArrivedVersion>()
  readonly asked = new Set<string>()
  readonly answered = new Set<string>()
  /** The newest copy that any peer has. */
  copy: WholeCopy | undefined
  private visits: Frontier = {}
  private readonly waiting = new Set<string>()
  private readonly copiesWaiting = new Set<string>()
  /** When the last CONNECT of each offered version or replica came. */
  private readonly connections = new Map<Dated, number>()
  private readonly timers: Cancel[] = []
  /** 0 until the first bid. */
  private turn = 0
  private rival: Ownership | undefined
  /** The version vector of this turn's first bid. A record that includes it was written knowing of this claim. */
  private opening: Frontier = {}
  private connectedMs = Number.NEGATIVE_INFINITY
  /** It has heard of a connection that may be later than its own. */
  private contested = false
  private readonly machine: StateMachine<ClaimState>

  constructor(
    private readonly ports: Ports,
    private readonly client: Identity,
    private readonly known: Ownership,
    private readonly network: Network,
    private readonly directory: Directory,
    private readonly finish: (won: boolean) => void,
  ) {
    this.machine = new StateMachine(CLAIM_TRANSITIONS, 'asking', (transition) =>
      ports.logger.debug(`Claim for client ${JSON.stringify(client.id)}: ${transition}.`),
    )
  }

  /** `rival` has lost to the directory's record without being known to it. A clean start has to cover both. */
  start(waitMs: number, heldMs: number, rival: Ownership | undefined, leads: readonly string[]): void {
    const { clock } = this.ports
    const { owner, ended } = this.current
    if (!ended && this.network.isOwn(owner)) for (const lead of leads) this.asked.add(lead)
    const giveUp = (): void => {
      if (!this.yieldToReplica()) this.end('won', 'the wait is over')
    }
    this.timers.push(
      clock.after(waitMs / 2, () => this.askForCopies('half of the wait is over')),
      clock.after(waitMs, () => {
        const abroad = [...this.asked].filter(
          (holder) => !this.network.isInTree(holder) && this.network.reachesHolder(holder),
        )
        if (abroad.length === 0) return giveUp()
        // A change of carrier loses what was on its way.
        for (const holder of abroad) if (this.waiting.has(holder)) this.ask(holder)
        this.timers.push(clock.after(ABROAD_WAIT_MS, giveUp))
      }),
    )
    this.rival = rival
    this.connected(heldMs)
    this.check()
  }

  /** How long ago the client's latest CONNECT came. */
  get connectedAgoMs(): number {
    return this.ports.clock.monotonicMs() - this.connectedMs
  }

  /**
   * The client has connected here, perhaps once more. A CONNECT that was held up for `heldMs` may be older than the
   * connection in the directory, which a bid would close. So the owner is first asked for the age of that.
   */
  connected(heldMs: number): void {
    const { owner, isAbroad } = this.current
    this.connectedMs = Math.max(this.connectedMs, this.ports.clock.monotonicMs() - heldMs)
    // Asking another site is slow, and there is no need if its record is the older.
    const isLater = heldMs === 0 || (isAbroad && (this.directory.aged(this.client)?.agedMs ?? 0) > heldMs)
    if (isLater || this.turn > 0 || this.network.isOwn(owner)) this.takeTurn()
    else if (!this.waiting.has(owner)) this.ask(owner)
  }

  /** A directory record has come from a peer. It may be of another connection of the client. */
  heard(other: Ownership): void {
    const { current, network } = this
    if (this.over) return
    const wasKnown = other.owner === this.known.owner && turnOf(other) === turnOf(this.known)
    if (!wasKnown && !isWithin(other.visits, this.visits)) this.contested = true
    if (network.isOwn(current.owner)) {
      if (turnOf(current) > this.turn) this.takeTurn()
      else if (!isWithin(other.visits, this.visits)) this.bid(other)
    } else if ((current.agedMs ?? 0) > this.connectedAgoMs) this.takeTurn()
    else if (this.turn === 0) {
      if (!this.waiting.has(current.owner)) this.ask(current.owner)
    } else if (turnOf(current) > this.turn && isWithin(this.opening, current.visits)) {
      this.end('lost', `${current.owner} knew of this claim, so it has the client's next connection`)
    } else if (!network.reachesHolder(current.owner)) this.takeTurn()
    else if (!this.waiting.has(current.owner)) this.ask(current.owner)
  }

  /** `from` keeps the session. `agoMs` is the age of its connection, if that is open. Of two that race, the younger wins. */
  refused(from: string, epoch: number, agoMs: number | undefined): void {
    const isOutbid = this.network.isOwn(this.current.owner) && epoch < epochOf({ visits: this.visits })
    // It has been asked again since.
    if (this.over || isOutbid) return
    this.waiting.delete(from)
    if (from !== this.current.owner) {
      if (this.turn === 0) this.check()
    } else if (agoMs !== undefined && agoMs < this.connectedAgoMs) this.end('lost', `${from} has a younger connection`)
    else this.takeTurn()
  }

  passed(from: string, epoch: number, leads: readonly string[]): void {
    // The answer to an earlier bid says nothing of what that gateway has had since.
    if (epoch < epochOf({ visits: this.visits })) return
    this.answered.add(from)
    this.waiting.delete(from)
    for (const lead of leads) if (!this.asked.has(lead)) this.ask(lead)
    this.check()
  }

  /** The backbone could not hand the claim to that holder. */
  undelivered(holder: string): void {
    if (this.waiting.delete(holder)) this.check()
  }

  takeOffer(offer: Offer | ArrivedVersion): void {
    const awaited = 'transfer' in offer ? [] : offer.version.awaited
    this.offers.set(offer.version.key, offer)
    this.noteAge(offer.version)
    // Its holder went on without them, so only they know what the client has had there.
    for (const holder of awaited) if (!this.asked.has(holder) && this.network.reaches(holder)) this.ask(holder)
  }

  takeCopy(from: string | undefined, copy: SessionCopy | undefined): void {
    const held = this.copy
    const newer = copy && (!held || (epochOf(copy) - epochOf(held) || copy.takenMs - held.takenMs) > 0)
    if (newer && copy.subscriptions) this.copy = this.noteAge({ ...copy } as WholeCopy)
    if (from === undefined) return
    this.copiesWaiting.delete(from)
    this.check()
  }

  routesChanged(): void {
    for (const waiting of [this.waiting, this.copiesWaiting]) {
      for (const origin of waiting) if (!this.network.reachesHolder(origin)) waiting.delete(origin)
    }
    this.check()
  }

  private get over(): boolean {
    return this.machine.state === 'won' || this.machine.state === 'lost'
  }

  private end(outcome: 'won' | 'lost', why: string): void {
    if (this.over) return
    const won = outcome === 'won'
    if (won && !this.network.isOwn(this.current.owner)) this.takeTurn()
    assert.equal(this.network.isOwn(this.current.owner), won, 'the directory must agree with the end of a claim')
    this.machine.moveTo(outcome, why)
    for (const cancel of this.timers) cancel()
    const nowMs = this.ports.clock.monotonicMs()
    // An age leaves out the time spent on links, so a connection that is known to be earlier may seem later.
    const isLatest = !this.contested && [...this.asked].every((holder) => this.answered.has(holder))
    const latestMs = isLatest ? this.connectedMs - 1 : nowMs
    for (const [summary, connectedMs] of this.connections)
      summary.connectedAgoMs = nowMs - Math.min(connectedMs, latestMs)
    this.finish(won)
  }

  /** Before the first bid, a replica speaks for an owner that does not answer. Returns whether the claim has lost. */
  private yieldToReplica(): boolean {
    const { copy } = this
    if (!copy || this.turn > 0 || this.network.isOwn(this.current.owner)) return false
    const isYounger = (this.connections.get(copy) ?? this.connectedMs) > this.connectedMs
    if (isYounger) this.end('lost', `a replica shows a younger connection at ${copy.holder}`)
    return isYounger
  }

  /** The age of a version's last connection goes on while the version waits here. */
  private noteAge<Summary extends Dated>(summary: Summary): Summary {
    const { connectedAgoMs } = summary
    if (connectedAgoMs !== undefined) this.connections.set(summary, this.ports.clock.monotonicMs() - connectedAgoMs)
    return summary
  }

  private get current(): Ownership {
    return this.directory.of(this.client) ?? this.known
  }

  /** Bids for a connection that is later than any that this gateway has heard of. */
  private takeTurn(): void {
    this.turn = turnOf(this.current) + 1
    this.bid(this.current)
    this.opening = this.visits
    const { rival } = this
    this.rival = undefined
    if (rival && !isWithin(rival.visits, this.visits)) this.bid(rival)
  }

  private bid(known: Ownership): void {
    const { origin } = this.network
    const { current } = this
    const holders = known.ended ? [] : this.network.isOwn(known.owner) ? known.from : [known.owner]
    // An owner that is out of reach may have died before it took over what these had retired for it.
    const givers =
      known.ended || this.network.reaches(known.owner)
        ? []
        : known.from.filter((each) => this.network.reachesHolder(each))
    this.visits = withVisit(joined(joined(this.visits, visitsKnownTo(current)), known.visits), origin)
    const from = [...new Set([...this.asked, ...holders, ...givers])]
    const { visits, turn, connectedAgoMs: agedMs } = this
    this.directory.write({
      ...this.client,
      wiped: current.wiped,
      owner: origin,
      visits,
      turn,
      ended: false,
      from,
      agedMs,
    })
    // Those who answered an earlier bid may have taken it for outbid, and kept what they have.
    for (const holder of from) this.ask(holder)
  }

  private ask(holder: string): void {
    const { network, client } = this
    if (network.isOwn(holder)) return
    this.asked.add(holder)
    this.answered.delete(holder)
    if (!network.reachesHolder(holder)) return
    this.waiting.add(holder)
    network.send(holder, { type: 'claim', client, ownership: this.directory.aged(client) ?? this.known })
  }

  private askForCopies(why: string): void {
    if (this.machine.state !== 'asking') return
    this.machine.moveTo('asking-replicas', why)
    const { network } = this
    const members = network.upPeers().filter((peer) => peer.kind === 'mesh')
    const elsewhere = [...this.asked]
      .filter((origin) => !network.isInSite(origin))
      .map((origin) => network.peerFor(origin))
    const sides = new Set([...members, ...elsewhere])
    const origins = [...network.routes.entries()].map(([origin]) => origin).filter((id) => !isBackbone(id))
    const copyHolders = origins.filter((origin) => network.reaches(origin) && sides.has(network.peerFor(origin)))
    for (const holder of copyHolders.filter((origin) => !this.asked.has(origin) || this.answered.has(origin))) {
      this.copiesWaiting.add(holder)
      network.send(holder, { type: 'copy-request', client: this.client })
    }
  }

  private check(): void {
    if (this.over || this.waiting.size > 0) return
    if (this.turn === 0) {
      this.askForCopies('its owner cannot say how old its connection is')
      if (this.copiesWaiting.size > 0 || this.yieldToReplica()) return
    }
    if (!this.network.isOwn(this.current.owner)) this.takeTurn()
    if (this.waiting.size > 0) return
    const everyoneAnswered = [...this.asked].every((origin) => this.answered.has(origin))
    if (!everyoneAnswered || (this.offers.size === 0 && this.asked.size > 0))
      this.askForCopies('no holder has offered it')
    if ((everyoneAnswered && this.offers.size > 0) || this.copiesWaiting.size === 0)
      this.end('won', 'all within reach have answered')
  }
}
