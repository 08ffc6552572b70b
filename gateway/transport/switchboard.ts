import { randomUUID } from 'node:crypto'
import type { TLSSocket } from 'node:tls'
import type { Clock } from '../base/clock.ts'
import type { Logger } from '../base/logger.ts'
import { addressText } from '../base/socket-ends.ts'
import type { Entry } from '../log/entry.ts'
import type { Journal } from '../log/journal.ts'
import type { StoredRecords } from '../log/stored-records.ts'
import { type LinkKind, type PeerName, peerKey } from '../overlay/links/link.ts'
import type { Overlay } from '../overlay/overlay.ts'
import type { Address } from '../site/gateways/membership.ts'
import { SiteSecret } from '../site/gateways/site-secret.ts'
import type { Registry } from '../site/registry/registry.ts'
import {
  type AdmissionFacts,
  banOn,
  type Candidate,
  ITSELF,
  objectionTo,
  removalReason,
  SPARE,
  STOPPING,
} from './admission.ts'
import { Connection, type Ending } from './connection.ts'
import type { Greeting, Signal } from './control-messages.ts'
import { isVersionClash } from './frames.ts'
import { shakeHands } from './handshake.ts'
import { type Credential, Keyring, uplinkCredential } from './keyring.ts'
import { noteMember } from './known-members.ts'
import { LinkTroubles } from './link-troubles.ts'
import { MeshDialling } from './mesh-dialling.ts'
import { carryOverlay } from './overlay-link.ts'
import { dialPsk, isKeyRefusal, listenPsk, type PskListener, remoteHostOf } from './psk-sockets.ts'
import { Redial } from './redial.ts'
import { relayTerms } from './relay-terms.ts'

const MAX_UPLINK_PAUSE_MS = 10_000
const DIAL_TIMEOUT_MS = { mesh: 4000, parent: 15_000 }
/** Connections that have proved one key and are not yet links. A site's members all share one. */
const MAX_GREETINGS_PER_KEY = 128

interface LinkSettings {
  listen?: Address | undefined
  secret?: string | undefined
  mesh?: readonly Address[] | undefined
  uplink?: { to: Address; key: string } | undefined
}

interface SwitchboardParts {
  name: string
  origin: string
  overlay: Overlay
  registry: Registry
  journal: Journal
  records: StoredRecords
  clock: Clock
  logger: Logger
  isDeliverable(entry: Entry): boolean
}

export interface OpenLink extends Candidate {
  connection: Connection
}

/** A part of the transport that has its own business on links. */
export interface LinkListener {
  /** Before the overlay has sent anything. */
  opened?(link: OpenLink): void
  signal?(link: OpenLink, signal: Signal): void
  /** The parent says that this gateway has been removed. */
  disowned?(): void
}

interface Call {
  kind: LinkKind
  identity: string
  /** Only if this end dialled. */
  dialled?: { address: Address; configured: boolean; over(linked: boolean): void }
}

/** Listens, dials, and turns the connections that it admits into the overlay's links. */
export class Switchboard {
  readonly secret: SiteSecret
  readonly listeners: LinkListener[] = []
  /** By `peerKey`. */
  readonly links = new Map<string, OpenLink>()
  private readonly run = randomUUID()
  private readonly keyring: Keyring
  readonly troubles: LinkTroubles
  private readonly dials = new Set<TLSSocket>()
  /** With the identity that each has proved. */
  private readonly greeting = new Map<Connection, string>()
  private listener: PskListener | undefined
  private mesh: MeshDialling | undefined
  private uplink: Redial | undefined
  private stopped = false

  constructor(
    private readonly settings: LinkSettings,
    private readonly parts: SwitchboardParts,
  ) {
    this.secret = new SiteSecret(parts.registry, settings.secret)
    this.keyring = new Keyring(parts.registry, this.secret)
    this.troubles = new LinkTroubles(parts.logger)
    parts.overlay.startRelaying(relayTerms(parts.registry, this.run))
  }

  get address(): Address | undefined {
    return this.listener?.address
  }

  /** Throws if it cannot listen. */
  async start(): Promise<void> {
    const { listen, secret, mesh = [], uplink } = this.settings
    this.parts.registry.onChange(({ kind }) => (kind === 'removals' || kind === 'uplinks') && this.closeBanned())
    if (listen) await this.listen(listen)
    if (secret !== undefined) {
      this.mesh = new MeshDialling({
        ...this.parts,
        configured: mesh,
        listen: this.address,
        isLinked: (name) => this.linkTo({ kind: 'mesh', name }) !== undefined,
        dial: (address, configured, over) =>
          this.dial('mesh', this.keyring.mesh as Credential, { address, configured, over }),
      })
      this.mesh.start()
    }
    if (uplink) {
      this.uplink = new Redial({
        maxPauseMs: MAX_UPLINK_PAUSE_MS,
        wanted: () => true,
        dial: (over) =>
          this.dial('parent', uplinkCredential(uplink.key), { address: uplink.to, configured: true, over }),
      })
      this.uplink.poke()
    }
  }

  linkTo(peer: PeerName): OpenLink | undefined {
    return this.links.get(peerKey(peer))
  }

  /** For a member that has announced itself on the local network. */
  dialFound(name: string, address: Address): void {
    this.mesh?.found(name, address)
  }

  /** Makes no more links. The overlay closes those that it has, once it has sent what it can. */
  stop(): void {
    this.stopped = true
    this.listener?.close()
    this.mesh?.stop()
    this.uplink?.stop()
    for (const socket of this.dials) socket.destroy()
    for (const connection of this.greeting.keys()) connection.close(STOPPING)
  }

  /** For a start that has failed. */
  abort(): void {
    this.stop()
    for (const { connection } of this.links.values()) connection.close(STOPPING)
  }

  private async listen(address: Address): Promise<void> {
    const { keyring, troubles } = this
    this.listener = await listenPsk(address, {
      keyFor(identity, host) {
        const pass = keyring.find(identity)
        if (!pass) troubles.report(`key at ${host}`, `Refused a gateway at ${host}: ${keyring.whyUnknown(identity)}.`)
        return pass?.linkKey
      },
      admit: (socket, identity) => {
        const waiting = [...this.greeting.values()].filter((other) => other === identity).length
        if (this.stopped || waiting >= MAX_GREETINGS_PER_KEY) socket.destroy()
        else this.greet(socket, { kind: identity.startsWith('mesh/') ? 'mesh' : 'child', identity })
      },
      onError: (error) => troubles.report('listener', `Cannot accept a gateway: ${error.message}`),
    })
  }

  private dial(
    kind: 'mesh' | 'parent',
    { identity, linkKey }: Credential,
    dialled: NonNullable<Call['dialled']>,
  ): void {
    const where = addressText(dialled.address)
    const socket = dialPsk(dialled.address, identity, linkKey, DIAL_TIMEOUT_MS[kind])
    this.dials.add(socket)
    socket.on('error', (error: NodeJS.ErrnoException) => {
      if (!this.dials.has(socket) || this.stopped) return
      if (isKeyRefusal(error)) {
        const cause =
          kind === 'mesh'
            ? 'its secret is not the same as this one. Compare overlay.secret at both; it may have been rotated'
            : 'it does not know this uplink key. Compare overlay.uplink.key with what "waypost gateway invite" printed'
        this.troubles.report(where, `The gateway at ${where} refused the link: ${cause}.`)
      } else {
        const line = `No gateway can be reached at ${where} (${error.code ?? error.message}). Dialling goes on.`
        this.troubles.report(where, line, 'info')
      }
    })
    socket.once('close', () => this.dials.delete(socket) && dialled.over(false))
    socket.once('secureConnect', () => {
      this.dials.delete(socket)
      this.greet(socket, { kind, identity, dialled })
    })
  }

  private greet(socket: TLSSocket, { kind, identity, dialled }: Call): void {
    const { name, origin, registry, overlay, clock, isDeliverable } = this.parts
    const host = remoteHostOf(socket)
    const where = dialled ? addressText(dialled.address) : host
    const connection = new Connection(socket)
    const configured = dialled?.configured === true
    const listen = kind === 'mesh' ? this.address : undefined
    const linkOf = (greeting: Greeting): OpenLink => ({
      kind,
      greeting,
      identity,
      connection,
      configured: dialled ? configured : greeting.configured,
    })
    let other: string | undefined
    let up = false
    this.greeting.set(connection, identity)
    connection.onEnd((ending) => {
      this.greeting.delete(connection)
      if (!up) this.reportRefusal(other, where, ending)
      if (isVersionClash(ending.reason)) this.troubles.noteVersionClash(host, ending.reason)
      if (kind === 'parent' && ending.by === 'the other end' && ending.reason === removalReason(name)) {
        for (const listener of this.listeners) listener.disowned?.()
      }
      dialled?.over(up)
    })
    shakeHands(
      connection,
      { type: 'greeting', name, origin, run: this.run, listen, configured },
      {
        greeted: (greeting) => {
          other = greeting.name
          return kind === 'mesh' ? name < other : kind === 'child'
        },
        objection: (greeting, deciding) => {
          const candidate = linkOf(greeting)
          const objection = objectionTo(candidate, this.factsFor(candidate), deciding)
          // Behind a removed member's address is still that member, which then need not be dialled.
          if (kind === 'mesh' && (!objection || objection === ITSELF || registry.get('removals', greeting.name))) {
            if (dialled?.configured) this.mesh?.answeredAt(dialled.address, greeting.name)
            if (!dialled && !objection) this.mesh?.calledBy(greeting.name, greeting.configured)
          }
          return objection
        },
        agreed: (greeting) => {
          const link = linkOf(greeting)
          const peer = { kind, name: greeting.name }
          this.greeting.delete(connection)
          this.links.set(peerKey(peer), link)
          for (const listener of this.listeners) listener.opened?.(link)
          carryOverlay(connection, peer, {
            clock,
            isDeliverable,
            attach: (each) => overlay.attach(each),
            onSignal: (signal) => {
              for (const listener of this.listeners) listener.signal?.(link, signal)
            },
            onUp: () => {
              up = true
              for (const subject of [where, host, `gateway "${peer.name}"`]) this.troubles.clear(subject)
              if (kind === 'mesh') noteMember(registry, greeting, host)
            },
          })
          connection.onEnd(() => {
            if (this.linkTo(peer) !== link) return
            this.links.delete(peerKey(peer))
            if (kind === 'mesh') this.mesh?.lost(peer.name)
          })
        },
      },
    )
  }

  private reportRefusal(name: string | undefined, where: string, { reason, by }: Ending): void {
    if (by === 'the network' || this.stopped || [ITSELF, SPARE, STOPPING].includes(reason)) return
    const who = name === undefined ? `the gateway at ${where}` : `gateway "${name}"`
    this.troubles.report(name === undefined ? where : who, `The link with ${who} is refused: ${reason}.`)
  }

  private factsFor({ kind, greeting: { name } }: Candidate): AdmissionFacts {
    const own = { name: this.parts.name, run: this.run }
    const { registry, overlay } = this.parts
    const present = this.linkTo({ kind, name })
    return { own, registry, keyring: this.keyring, present, relayedRun: overlay.relays?.runOf(name) }
  }

  private closeBanned(): void {
    for (const link of this.links.values()) {
      const ban = banOn(link, this.factsFor(link))
      if (ban !== undefined) link.connection.close(ban)
    }
  }
}
