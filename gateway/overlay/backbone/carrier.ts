import type { Cancel } from '../../base/clock.ts'
import { hashText } from '../../base/text-hash.ts'
import type { Links } from '../links/links.ts'
import type { Network } from '../links/network.ts'
import type { Mesh } from '../mesh/mesh.ts'
import { MeshRpc } from '../mesh/mesh-rpc.ts'
import type { OverlayPorts } from '../ports.ts'
import { BackboneLink } from './backbone-link.ts'
import type { BorderParts } from './border.ts'
import type { Call, Calls, Cluster, Dial } from './cluster.ts'
import type { BackboneTerms } from './terms.ts'

/** Each candidate waits this much longer than the one before it, so that they seldom dial at once. */
const TURN_MS = 1500
const FIRST_PAUSE_MS = 250
const MAX_PAUSE_MS = 5000
const CALL_TIMEOUT_MS = 12_000

export interface CarrierParts extends Pick<OverlayPorts, 'clock' | 'logger' | 'onGap'> {
  network: Network
  mesh: Mesh
  links: Links
  terms: BackboneTerms
  onChange(): void
}

/**
 * One member of the site holds the connection, and the others call the cluster through it. It keeps nothing on their
 * account, so any candidate that finds the backbone out of reach can dial and take its place.
 */
export class Carrier {
  /** Why this gateway's last connection failed, until the site has one. */
  problem: string | undefined
  /** The backbone's origin and the member that carries it, while it is within reach. */
  reach: { origin: string; member: string } | undefined
  private readonly service: MeshRpc<{ name: keyof Calls; question: unknown }, unknown>
  private dial: Dial | undefined
  private cluster: Cluster | undefined
  private link: BackboneLink | undefined
  private dialling = false
  private cancelWait: Cancel | undefined
  private pauseMs = 0
  private startedMs = 0

  constructor(
    private readonly parts: CarrierParts,
    private readonly borderParts: () => BorderParts,
  ) {
    const { mesh } = parts
    this.service = new MeshRpc('backbone', mesh, this.parts.clock, ({ name, question }, reply) => {
      if (this.cluster) this.cluster.call(name, question as never, reply)
      else reply()
    })
    mesh.onOwnersChange(() => this.review())
  }

  readonly call: Call = (name, question, done) => {
    const member = this.reach?.member ?? this.parts.mesh.self
    this.service.ask(member, { name, question }, CALL_TIMEOUT_MS, done as (answer?: unknown) => void)
  }

  /** Call when other users may have come to roam. */
  reviewSessions(): void {
    this.link?.border?.sync.reviewAll()
  }

  /** Makes this gateway one that can carry the link. */
  use(dial: Dial): void {
    this.dial = dial
    this.startedMs = this.parts.clock.monotonicMs()
    this.review()
  }

  stop(): void {
    this.dial = undefined
    this.cancelWait?.()
    this.link?.close('the gateway is stopping')
    this.cluster?.close()
  }

  /** Call when the routes or the terms have changed. */
  review(): void {
    const { network, mesh, terms } = this.parts
    const origin = network.backboneOrigin()
    const via = origin === undefined ? undefined : network.peerFor(origin)
    const member = via?.kind === 'backbone' ? mesh.self : via?.kind === 'mesh' ? via.name : undefined
    this.reach = origin === undefined || member === undefined ? undefined : { origin, member }
    if (origin !== undefined) this.problem = undefined
    if (!terms.active) this.link?.close('the site has left it')
    if (this.givesWay()) this.link?.close('its disk fails, so another member is to carry it')
    const routed = [...network.routes.entries()].map(([id]) => id).filter((id) => network.isInTree(id))
    this.cluster?.serve([...network.routes.own, ...routed], (unicast, done) =>
      this.link?.border?.receive(unicast, done),
    )
    this.parts.clock.soon(() => this.forgetIdlePeer())
    if (this.shouldDial() && !this.cancelWait) this.dialInTurn()
  }

  private givesWay(): boolean {
    const { mesh, terms } = this.parts
    return !mesh.isFit(mesh.self) && terms.candidates().some((name) => mesh.isFit(name))
  }

  private shouldDial(): boolean {
    const { network, mesh, terms } = this.parts
    const isCandidate = this.dial !== undefined && terms.candidates().includes(mesh.self) && !this.givesWay()
    return isCandidate && mesh.settled && !this.dialling && !this.cluster && network.backboneOrigin() === undefined
  }

  private dialInTurn(): void {
    const { network, mesh, terms } = this.parts
    const turn = terms
      .candidates()
      .filter((name) => mesh.isLive(name) && (name === mesh.self || mesh.isFit(name)))
      .indexOf(mesh.self)
    // Spread out, so that a cluster that comes back is not dialled by every site at once.
    const pauseMs = this.pauseMs * (0.5 + (hashText(network.origin) % 512) / 1024)
    this.cancelWait = this.parts.clock.after(Math.max(0, turn) * TURN_MS + pauseMs, () => {
      this.cancelWait = undefined
      if (this.shouldDial()) this.dialNow()
    })
  }

  private dialNow(): void {
    let over = false
    const end = (reason: string): void => {
      if (over) return
      over = true
      this.lost(reason)
    }
    this.dialling = true
    this.dial?.({
      opened: (cluster) => {
        this.cluster = cluster
        this.findJoining(cluster, (joinedAt) => {
          if (over) return
          if (joinedAt === undefined || !this.dial) end('the cluster does not answer')
          else
            this.attach(
              new BackboneLink({ ...this.parts, ...this.borderParts() }, cluster, this.parts.network, joinedAt, end),
            )
        })
      },
      lost: end,
    })
  }

  /** A site that has never been linked joins as of its start, so that its first subscribers miss nothing. */
  private findJoining(cluster: Cluster, done: (at?: number) => void): void {
    const { terms } = this.parts
    if (terms.joinedAnother(cluster.origin)) {
      // What the site had not read went with the old stream. The new one holds nothing from before the site joined.
      this.parts.onGap('link to the backbone', { cause: 'backbone', count: 0 })
      terms.join(cluster.origin, 0)
    }
    const known = terms.joinedAt(cluster.origin)
    if (known !== undefined) {
      done(known)
      return
    }
    cluster.call('since', { ageMs: this.parts.clock.monotonicMs() - this.startedMs }, (since) => {
      if (since) terms.join(cluster.origin, since.at)
      done(since?.at)
    })
  }

  private attach(link: BackboneLink): void {
    this.dialling = false
    this.pauseMs = 0
    this.link = link
    link.events = this.parts.links.attach(link)
  }

  private lost(reason: string): void {
    const { link, cluster, parts } = this
    this.link = undefined
    this.cluster = undefined
    this.dialling = false
    this.pauseMs = Math.min(MAX_PAUSE_MS, Math.max(FIRST_PAUSE_MS, this.pauseMs * 2))
    cluster?.close()
    link?.close(reason)
    if (!link && this.dial && reason !== this.problem) parts.logger.warn(`Cannot link to the backbone: ${reason}.`)
    this.problem = reason
    this.review()
    parts.onChange()
  }

  /** A former carrier is remembered as one until another has taken over or the site has left the backbone. */
  private forgetIdlePeer(): void {
    const { network, links, terms } = this.parts
    const peer = network.peers.get('backbone')
    if (!peer || peer.link) return
    const isRoute = [...network.routes.entries()].some(([, { via, gone }]) => via === peer.key && !gone)
    if (!isRoute || !terms.active) links.forget(peer)
  }
}
