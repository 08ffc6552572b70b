import type { Cancel } from '../../base/clock.ts'
import { type Link, type LinkEvents, peerKey } from '../links/link.ts'
import type { Links } from '../links/links.ts'
import type { LinkWatcher, Network } from '../links/network.ts'
import type { Peer } from '../links/peer.ts'
import type { OverlayPorts } from '../ports.ts'
import { CircuitEnd } from './circuit-end.ts'
import type { CircuitFrame } from './circuit-frames.ts'
import { Circuits } from './circuits.ts'
import { Leg } from './leg.ts'
import { relayPaths } from './relay-paths.ts'
import type { RelayTerms } from './relay-terms.ts'
import { RelayedLink } from './relayed-link.ts'

/** A member that has only just come is most likely being dialled. */
const DIAL_WAIT_MS = 700
const ANSWER_MS = 2000
const FIRST_PAUSE_MS = 50
const MAX_PAUSE_MS = 2000
const SPARE = 'the two are linked already'

type Ports = Pick<OverlayPorts, 'name' | 'log' | 'clock' | 'logger'>

/** The search for a way to one member. With no `circuit`, it is pausing. */
interface Search {
  circuit?: CircuitEnd
  /** The circuit is the other member's, and this gateway has accepted it. */
  answered?: boolean
  cancel: Cancel
}

/** Links this gateway, through other members, to each member that it cannot reach, and does the same for them. */
export class Relays implements LinkWatcher {
  private readonly circuits: Circuits
  private readonly legs = new Map<string, Leg>()
  private readonly searches = new Map<string, Search>()
  /** The members whose links have closed since the last review. */
  private readonly lost = new Set<string>()
  private isReviewDue = false

  constructor(
    private readonly ports: Ports,
    private readonly network: Network,
    private readonly links: Links,
    private readonly terms: RelayTerms,
    private readonly onChange: () => void,
  ) {
    this.circuits = new Circuits(ports.name, ports.clock, {
      legTo: (member) => this.legTo(member),
      banOn: terms.banOn,
      answer: (id, opening) => this.answer(id, opening),
      onChange,
    })
    network.on('circuit', ({ id, frame }, peer) => {
      const leg = this.legTo(peer.name)
      if (leg) this.circuits.take(id, frame, leg)
    })
  }

  /** Takes a direct link to a member. */
  attach(direct: Link): LinkEvents {
    const peer = this.peer(direct.name)
    const { link } = peer ?? {}
    return link instanceof RelayedLink && link.canMove && peer?.up && !peer.silent
      ? link.moveTo(direct)
      : this.replaceBy(direct)
  }

  /** The `run` of the gateway that is linked under that name through a relay. */
  runOf(member: string): string | undefined {
    const link = this.peer(member)?.link
    return link instanceof RelayedLink && link.via ? link.run : undefined
  }

  /** The pairs of members whose link goes through this gateway. */
  relayed(): [string, string][] {
    return this.circuits.relayed()
  }

  closeBanned(): void {
    this.circuits.closeBanned()
  }

  down(peer: Peer): void {
    if (peer.kind !== 'mesh') return
    const leg = this.legs.get(peer.name)
    this.legs.delete(peer.name)
    if (leg) this.circuits.legDown(leg)
    this.lost.add(peer.name)
  }

  silenceChanged(): void {
    this.reviewSoon()
  }

  routesChanged(): void {
    this.reviewSoon()
  }

  pumped(peer: Peer): void {
    if (peer.kind === 'mesh') this.legs.get(peer.name)?.pump()
  }

  private reviewSoon(): void {
    if (this.isReviewDue) return
    this.isReviewDue = true
    this.ports.clock.soon(() => {
      this.isReviewDue = false
      this.review()
    })
  }

  private review(): void {
    const paths = this.paths(0)
    for (const [member, { circuit, answered }] of this.searches) {
      const isHopeless = !answered && !(paths.has(member) && this.lacks(member))
      if (isHopeless) this.endSearch(member, 'it is not needed, or has no way')
      else if (circuit && !answered && !this.isWhole([...circuit.via, member])) this.open(member, 0)
    }
    for (const [member, via] of paths) {
      if (this.searches.has(member) || !this.lacks(member)) continue
      const isBroken = this.lost.has(member) || this.peer(member)?.link !== undefined || via.length > 1
      if (isBroken) this.open(member, 0)
      else this.pause(member, 0, DIAL_WAIT_MS)
    }
    this.lost.clear()
  }

  private open(member: string, failures: number): void {
    const { name, log, clock } = this.ports
    this.endSearch(member, 'another way is being tried')
    const via = this.paths(failures).get(member)
    if (!via || !this.lacks(member)) return
    const circuit = new CircuitEnd(log.uniqueName(), via, this.circuits)
    const retry = (): void => this.pause(member, failures + 1, Math.min(MAX_PAUSE_MS, FIRST_PAUSE_MS * 2 ** failures))
    this.searches.set(member, { circuit, cancel: clock.after(ANSWER_MS, retry) })
    circuit.events = {
      closed: retry,
      // A member that was only slow has been heard again by now, and keeps its link.
      accepted: (run) => (this.lacks(member) ? this.link(member, run, circuit) : this.endSearch(member, SPARE)),
    }
    const replaces = this.peer(member)?.link !== undefined
    circuit.put({ type: 'open', path: [name, ...via, member], run: this.terms.run, replaces })
  }

  /** The circuit becomes the link when the other end first uses it, since that may yet keep the link that it has. */
  private answer(id: string, { path, run, replaces }: Extract<CircuitFrame, { type: 'open' }>): CircuitEnd | string {
    const { name, clock } = this.ports
    const member = path[0] as string
    // It may be a second gateway of that name. If not, the link here will soon be found dead.
    if (!replaces && !this.lacks(member)) return SPARE
    const search = this.searches.get(member)
    if (search?.circuit && !search.answered && name < member) return 'both ends have opened one at once'
    this.endSearch(member, 'the other end has opened one')
    const circuit = new CircuitEnd(id, path.slice(1, -1).reverse(), this.circuits)
    const giveUp = (): void => this.pause(member, 0, FIRST_PAUSE_MS)
    this.searches.set(member, { circuit, answered: true, cancel: clock.after(ANSWER_MS, giveUp) })
    circuit.events = {
      opened: () => circuit.put({ type: 'accept', run: this.terms.run }),
      heard: () => this.link(member, run, circuit),
      closed: giveUp,
    }
    return circuit
  }

  private link(member: string, run: string, circuit: CircuitEnd): void {
    const { clock, logger } = this.ports
    this.searches.get(member)?.cancel()
    this.searches.delete(member)
    const link = new RelayedLink(member, run, circuit, {
      clock,
      terms: this.terms,
      replaceBy: (direct) => this.replaceBy(direct),
      movedBack: () => {
        logger.info(`The link to gateway "${member}" is direct again.`)
        this.network.announceToMesh()
        this.reviewSoon()
        this.onChange()
      },
    })
    link.events = this.links.attach(link)
  }

  private replaceBy(direct: Link): LinkEvents {
    this.endSearch(direct.name, SPARE)
    return this.links.attach(direct)
  }

  private pause(member: string, failures: number, pauseMs: number): void {
    this.endSearch(member, 'it has not been answered')
    this.searches.set(member, { cancel: this.ports.clock.after(pauseMs, () => this.open(member, failures)) })
  }

  private endSearch(member: string, reason: string): void {
    const search = this.searches.get(member)
    this.searches.delete(member)
    search?.cancel()
    search?.circuit?.close(reason)
  }

  private lacks(member: string): boolean {
    const peer = this.peer(member)
    return (!peer?.link || peer.silent) && this.terms.banOn(member) === undefined
  }

  /** Whether each member on the path is still said to be linked to the next. */
  private isWhole(path: readonly string[]): boolean {
    return path.slice(0, -1).every((relay, hop) => {
      const peer = this.peer(relay)
      return peer?.silent === false && peer.meshPeers.includes(path[hop + 1] as string)
    })
  }

  private paths(turn: number): Map<string, string[]> {
    const members = [...this.network.peers.values()].filter(({ kind }) => kind === 'mesh')
    return relayPaths(this.ports.name, members, turn)
  }

  private legTo(member: string): Leg | undefined {
    const peer = this.peer(member)
    if (!peer?.link || !peer.direct) return undefined
    if (!this.legs.has(member)) this.legs.set(member, new Leg(peer.link))
    return this.legs.get(member)
  }

  private peer(name: string): Peer | undefined {
    return this.network.peers.get(peerKey({ kind: 'mesh', name }))
  }
}
