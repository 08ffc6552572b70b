import type { Cancel } from '../../base/clock.ts'
import type { Filter } from '../../filters/filter.ts'
import type { Entry } from '../../log/entry.ts'
import type { Delivery } from '../../sessions/delivery/delivery.ts'
import type { Identity } from '../../sessions/identity.ts'
import {
  addresseeOf,
  asDelivered,
  CLIENT_RULE_PREFIX,
  isPrivate,
  withoutPublishersUser,
} from '../../sessions/private-topic.ts'
import type { OverlayPorts } from '../ports.ts'
import { type Link, type LinkKind, type PeerName, peerKey, type UplinkPolicy } from './link.ts'
import type { LinkMessage } from './messages.ts'

/** An uplink may be metered and slow, so it is asked less often and given longer. */
const HEARTBEAT_MS = { mesh: 1000, parent: 10_000, child: 10_000, backbone: 10_000 }
const SILENT_BEATS = 4
const FALTERING_BEATS = 3
/** How late a member's heartbeat may be before another way to it is looked for. */
const OVERDUE_MS = 250
const MESH_ONLY = new Set<LinkMessage['type']>([
  'circuit',
  'silence',
  'copy',
  'copy-progress',
  'member',
  'settled',
  'recover',
  'recovered-copy',
  'will',
  'recovered-will',
  'recovered',
  'second-copy',
  'second-copy-receipt',
  'second-copy-release',
])

export interface PeerHost {
  /** Sends what is waiting, for as long as the link is writable. */
  pump(peer: Peer): void
  /** Tells the peer what is on this side, if that has changed. */
  announce(peer: Peer): void
  falteringChanged(peer: Peer): void
  silenceChanged(peer: Peer): void
  /** The users whose sessions live under a client id. */
  usersOf(clientId: string): (string | undefined)[]
}

type Ports = Pick<OverlayPorts, 'clock' | 'policy'>

/** Another gateway that this one has been linked to. It is remembered while the link is down. */
export class Peer implements PeerName {
  readonly key: string
  readonly kind: LinkKind
  name: string
  isRemote: boolean | undefined
  link: Link | undefined
  /** Both ends have said hello. */
  up = false
  /** It has sent the records that this gateway lacked. */
  synced = false
  /** It has given back the replicas that it held of this gateway's sessions before this gateway started. */
  recovered = false
  adverts: readonly string[] = []
  meshPeers: readonly string[] = []
  announcementDue = false
  /** The stream should say how far it is, even with nothing to send. */
  heartbeatDue = false
  /** A member whose heartbeat is overdue. Its link may be broken. */
  silent = false
  /** It says the same of this gateway. */
  unheard = false
  private silentBeats = 0
  private pumpDue = false
  private cancelBeat: Cancel | undefined
  private cancelOverdue: Cancel | undefined

  constructor(
    private readonly ports: Ports,
    identity: PeerName,
    private readonly host: PeerHost,
  ) {
    this.key = peerKey(identity)
    this.kind = identity.kind
    this.name = identity.name
  }

  /** For the log. */
  get title(): string {
    return this.kind === 'backbone' ? 'the backbone' : `gateway "${this.name}"`
  }

  /** It may hold replicas that are newer than the sessions here. */
  get owesRecovery(): boolean {
    return this.kind === 'mesh' && !this.recovered
  }

  get writable(): boolean {
    return this.up && this.link?.writable === true
  }

  /** It is up, and not relayed. */
  get direct(): boolean {
    return this.up && !this.link?.via
  }

  /** It has missed two heartbeats or more. Its work is taken over, though the link is given longer. */
  get faltering(): boolean {
    return this.silentBeats >= FALTERING_BEATS
  }

  connect(link: Link, onSilence: (reason: string) => void): void {
    this.link = link
    this.name = link.name
    this.isRemote = link.isRemote
    this.silentBeats = 0
    const periodMs = HEARTBEAT_MS[this.kind]
    // Beats are counted, not timed, so that a stall of this gateway does not pass for the other's.
    const beat = (): void => {
      if (++this.silentBeats > SILENT_BEATS) {
        onSilence(`nothing has come for ${(SILENT_BEATS * periodMs) / 1000} s`)
        return
      }
      this.cancelBeat = this.ports.clock.after(periodMs, beat)
      if (this.silentBeats === 2 && this.kind === 'mesh')
        this.cancelOverdue = this.ports.clock.after(OVERDUE_MS, () => this.setSilent(true))
      if (this.silentBeats === FALTERING_BEATS) this.host.falteringChanged(this)
      this.heartbeatDue = true
      this.wake()
    }
    this.cancelBeat = this.ports.clock.after(periodMs, beat)
  }

  disconnect(): void {
    this.cancelBeat?.()
    this.cancelOverdue?.()
    this.silent = false
    this.unheard = false
    this.link = undefined
    this.up = false
    this.synced = false
    this.meshPeers = []
  }

  heard(): void {
    const { faltering } = this
    if (this.silentBeats > 1) this.cancelOverdue?.()
    this.silentBeats = 0
    this.setSilent(false)
    if (faltering) this.host.falteringChanged(this)
  }

  send(message: LinkMessage): void {
    const permitted = this.up && this.permitted(message, 'out')
    if (!permitted) return
    // The other end must know an origin or a topic before it hears anything that depends on it.
    if (this.announcementDue) this.announce()
    this.link?.send(this.kind === 'child' ? forChild(permitted, this.ports.policy) : permitted)
  }

  /** The message without what may not cross this link, if anything is left. */
  permitted(message: LinkMessage, direction: 'in' | 'out'): LinkMessage | undefined {
    if (this.kind === 'mesh') return message
    const { policy } = this.ports
    if (MESH_ONLY.has(message.type)) return undefined
    // The border judges these by the backbone's own terms.
    if (this.kind === 'backbone' && 'to' in message && 'client' in message && message.type !== 'fetch') return message
    if ('client' in message && message.client && !policy.carriesSessionsOf(this, message.client.user)) {
      if (message.type !== 'fetch' || message.key !== undefined) return undefined
      // The entries themselves may still be asked for.
      return { ...message, client: undefined }
    }
    // The entries of an owed past are nested where the uplink's policy would not check them.
    if (message.type === 'copy-answer' && message.copy?.owedPast)
      return { ...message, copy: { ...message.copy, owedPast: undefined } }
    if (message.type === 'transfer') {
      const deliveries = this.carried(message.transfer.deliveries, message.client, direction)
      return { ...message, transfer: { ...message.transfer, deliveries } }
    }
    if (!('entries' in message)) return message
    const entries = message.entries.filter((entry) => this.carries(entry, direction)).map(withoutPublishersUser)
    if (message.type === 'page' && message.page && message.isBacklog && entries.length < message.entries.length)
      return { ...message, entries, page: { ...message.page, gap: true } }
    if (message.type !== 'offer') return { ...message, entries }
    const { version } = message
    const deliveries = this.carried(version.exchange.deliveries, version, direction)
    return { ...message, entries, version: { ...version, exchange: { ...version.exchange, deliveries } } }
  }

  /** A retained message in flight travels inside its delivery. Without it, the delivery becomes a gap. */
  private carried(deliveries: readonly Delivery[], client: Identity, direction: 'in' | 'out'): Delivery[] {
    return deliveries.map((delivery) => {
      const { inline } = delivery
      if (!inline) return delivery
      const own = isPrivate(inline.topic) && addresseeOf(inline.topic) === client.id
      return { ...delivery, inline: own || this.carries(inline, direction) ? withoutPublishersUser(inline) : undefined }
    })
  }

  carries({ topic, extras }: Entry, direction: 'in' | 'out'): boolean {
    if (this.kind === 'mesh') return true
    const { policy } = this.ports
    if (!isPrivate(topic)) return policy.carriesTopic(this, direction, topic)
    // All else under `$me`, such as an alert, is for a client's own gateway to say.
    if (!asDelivered(topic).startsWith(CLIENT_RULE_PREFIX)) return false
    const users = extras?.user === undefined ? this.host.usersOf(addresseeOf(topic)) : [extras.user || undefined]
    return users.some((user) => policy.carriesSessionsOf(this, user))
  }

  announceSoon(): void {
    this.announcementDue = true
    this.wake()
  }

  wake(): void {
    if (this.pumpDue || !this.up) return
    this.pumpDue = true
    this.ports.clock.soon(() => {
      this.pumpDue = false
      this.pump()
    })
  }

  pump(): void {
    if (this.up && this.announcementDue) this.announce()
    this.host.pump(this)
  }

  private setSilent(silent: boolean): void {
    if (silent === this.silent) return
    this.silent = silent
    this.send({ type: 'silence', silent })
    this.host.silenceChanged(this)
  }

  private announce(): void {
    this.announcementDue = false
    this.host.announce(this)
  }
}

/** Whoever asked tests the answers again. Standing filters are widened where their table is kept. */
function forChild(message: LinkMessage, policy: UplinkPolicy): LinkMessage {
  const widened = <Part extends { filter: Filter }>(part: Part): Part => ({
    ...part,
    filter: policy.askedOfChild(part.filter),
  })
  switch (message.type) {
    case 'begin':
      return { ...message, filters: message.filters.map((filter) => policy.askedOfChild(filter)) }
    case 'recall':
      return { ...message, query: widened(message.query) }
    case 'fetch':
      return { ...message, wanted: { ...message.wanted, stretches: message.wanted.stretches.map(widened) } }
    default:
      return message
  }
}
