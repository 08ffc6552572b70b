import type { Logger } from '../../base/logger.ts'
import { ThrottledWarnings } from '../../base/throttled-warnings.ts'
import type { Packed } from '../../sessions/handover/session-transfer.ts'
import type { Identity } from '../../sessions/identity.ts'
import type { BackboneUnicast, LinkMessage, MessageOf, Unicast } from '../links/messages.ts'
import type { Network } from '../links/network.ts'
import { clientKey, type Directory } from '../roaming/directory.ts'
import { type Ownership, olderBy } from '../roaming/ownership.ts'
import type { WholeCopy } from '../roaming/session-replica.ts'
import type { Cluster, SiteMessage, SiteUnicast } from './cluster.ts'
import { DirectorySync } from './directory-sync.ts'
import { ParkedSessions } from './parked-sessions.ts'
import { SendQueues, type Step } from './send-queues.ts'
import { Translation, type TranslationParts } from './translation.ts'

/** A site that does not answer may only be changing its carrier. */
const PERSIST_MS = 2500
const RETRY_MS = 250

export interface BorderParts extends TranslationParts {
  logger: Logger
  network: Network
  directory: Directory
}

/**
 * Where the tree's handover crosses the backbone, at the carrier. It decides nothing: claims, passes and releases go
 * through as they are, and offers are translated.
 */
export class Border {
  readonly sync: DirectorySync
  private readonly translation: Translation
  private readonly parked: ParkedSessions
  private readonly warnings: ThrottledWarnings
  private readonly queues = new SendQueues()
  private isStopped = false

  constructor(
    private readonly parts: BorderParts,
    private readonly cluster: Cluster,
    /** Hands a message to the tree, as if it had come over a link. */
    private readonly enter: (message: LinkMessage) => void,
  ) {
    this.translation = new Translation(parts, cluster)
    this.parked = new ParkedSessions(parts.network, cluster, {
      land: (to, client, versions, done) => this.land(cluster.origin, to, client, versions, done),
      deliver: (to, unicast) => this.deliver(cluster.origin, to, unicast),
    })
    this.warnings = new ThrottledWarnings(parts.logger, parts.clock)
    this.sync = new DirectorySync(parts, cluster, (to, ownership, done) => this.tell(to, ownership, done))
  }

  stop(): void {
    this.isStopped = true
    this.sync.stop()
  }

  /** Takes a unicast of this tree that is for another site, or for the cluster. */
  send(unicast: LinkMessage): void {
    if (!('to' in unicast) || !('client' in unicast) || !unicast.client) return
    const { from, to, client } = unicast
    const { terms, directory } = this.parts
    const fail = (): void => this.deliver(to, from, { type: 'undelivered', client })
    if (unicast.type === 'owner-request') {
      const answer = (): void =>
        this.deliver(to, from, { type: 'owner-answer', client, ownership: directory.aged(client) })
      if (terms.roams(client)) this.sync.pull(client, answer)
      else answer()
    } else if (!terms.roams(client)) {
      if (unicast.type === 'claim') fail()
    } else if (to === this.cluster.origin) this.parked.take(unicast)
    else if (unicast.type === 'claim') {
      const { ownership } = unicast
      this.post(from, to, { type: 'claim', client, ownership }, (isSent) =>
        isSent ? this.sync.noteTold(to, ownership) : fail(),
      )
    } else if (unicast.type === 'pass') {
      const { epoch, known, leads, connectedAgoMs } = unicast
      this.post(from, to, { type: 'pass', client, epoch, known, leads, connectedAgoMs })
    } else if (unicast.type === 'release') this.post(from, to, { type: 'release', client, key: unicast.key })
    else if (unicast.type === 'offer')
      this.postVersion(unicast, unicast.version.key, (done) => this.translation.pack(unicast, done))
    // Every member offers its replica, and one is enough.
    else if (unicast.type === 'copy-answer' && from === this.parts.network.origin)
      this.postVersion(unicast, 'copy', (done) => this.translation.packCopy(unicast.copy as WholeCopy, done))
  }

  /** Takes what another site has sent. `done` tells it so. */
  receive({ from, to, message }: SiteUnicast, done: () => void): void {
    const { network, terms, directory } = this.parts
    const { client } = message
    if (!terms.roams(client) || network.isInTree(from) || !network.isInTree(to)) {
      if (message.type === 'claim') this.post(to, from, { type: 'undelivered', client })
    } else if (message.type === 'record') directory.hear(this.sync.admitted(message.ownership))
    else if (message.type === 'claim')
      this.takeClaim(from, to, { ...message, ownership: this.sync.admitted(message.ownership) })
    else if (message.type === 'pass') {
      const known = message.known.map((each) => this.sync.admitted(each))
      this.deliver(from, to, aged({ ...message, known }, this.sync.oneWayMs))
    } else if (message.type === 'transfer') {
      const ownership = message.ownership && this.sync.admitted(message.ownership)
      this.land(from, to, client, [{ ...message, ownership }], done)
      return
    } else this.deliver(from, to, message)
    done()
  }

  /** For a holder that is out of reach, the carrier answers with what it knows, and with its replica. */
  private takeClaim(from: string, to: string, claim: Extract<SiteMessage, { type: 'claim' }>): void {
    const { network, clock, directory } = this.parts
    const isReachable = network.reaches(to)
    this.deliver(from, isReachable ? to : network.origin, claim)
    // The other site takes this one for told, though the claim may yet be lost on a link.
    directory.hear(claim.ownership)
    if (!isReachable) clock.soon(() => this.post(to, from, { type: 'undelivered', client: claim.client }))
  }

  private land(
    from: string,
    to: string,
    client: Identity,
    versions: (Packed & { ownership?: Ownership | undefined })[],
    done: () => void,
  ): void {
    const { clock } = this.parts
    const sentMs = clock.monotonicMs() - this.sync.oneWayMs
    this.translation.findLanding((landing) => {
      if (!landing) return done()
      for (const each of versions)
        this.deliver(from, to, {
          ...aged({ ...each, type: 'transfer', client }, clock.monotonicMs() - sentMs),
          landing,
        })
      done()
    })
  }

  private tell(to: string, ownership: Ownership, done: (isTold: boolean) => void): void {
    const { id, user } = ownership
    if (to === this.cluster.origin) this.parked.land(ownership, (_, isEmpty) => done(isEmpty))
    else this.post(this.parts.network.origin, to, { type: 'record', client: { id, user }, ownership }, done)
  }

  private postVersion(
    { from, to, client }: MessageOf<'offer' | 'copy-answer'>,
    key: string,
    pack: (done: (packed?: Packed) => void) => void,
  ): void {
    const { clock, directory } = this.parts
    const postedMs = clock.monotonicMs()
    this.queues.addOnce(clientKey(client) + to, `transfer ${key}`, (next) =>
      pack((packed) => {
        if (!packed) return next()
        const message = { type: 'transfer', client, ownership: directory.aged(client), ...packed } as const
        const waitedMs = clock.monotonicMs() - postedMs
        this.transmit({ from, to, message: aged(message, waitedMs + this.sync.oneWayMs) }, next)
      }),
    )
  }

  private post(from: string, to: string, message: SiteMessage, done?: (isSent: boolean) => void): void {
    const { clock } = this.parts
    const postedMs = clock.monotonicMs()
    const attempt: Step = (next) => {
      const waitedMs = clock.monotonicMs() - postedMs
      this.transmit({ from, to, message: aged(message, waitedMs + this.sync.oneWayMs) }, (isSent) => {
        const isWorthRetry = !isSent && message.type !== 'record' && clock.monotonicMs() - postedMs < PERSIST_MS
        if (isWorthRetry && !this.isStopped) return void clock.after(RETRY_MS, () => attempt(next))
        done?.(isSent)
        next()
      })
    }
    const name = message.type === 'release' ? `release ${message.key}` : `${message.type} ${from}`
    const isQueued = this.queues.replace(clientKey(message.client) + to, name, attempt)
    if (!isQueued) done?.(false)
  }

  private transmit(unicast: SiteUnicast, done: (isSent: boolean) => void): void {
    this.cluster.call('send', unicast, (answer) => {
      if (answer === 'too-large') {
        const { id } = unicast.message.client
        const what = `The session of client ${JSON.stringify(id)} stays at this site`
        this.warnings.warn(`too large ${id}`, `${what}: it is larger than the backbone's max_payload.`)
      }
      done(answer === 'sent')
    })
  }

  private deliver(from: string, to: string, unicast: Unicast | BackboneUnicast): void {
    this.enter({ ...unicast, from, to, hops: 0 })
  }
}

/** A connection is that much older than its message says, once that has waited. */
function aged<Message extends SiteMessage>(message: Message, byMs: number): Message {
  if (message.type === 'pass' && message.connectedAgoMs !== undefined)
    return { ...message, connectedAgoMs: message.connectedAgoMs + byMs }
  if (message.type === 'transfer' && message.version.connectedAgoMs !== undefined)
    return { ...message, version: { ...message.version, connectedAgoMs: message.version.connectedAgoMs + byMs } }
  if (message.type !== 'claim' && message.type !== 'record') return message
  return { ...message, ownership: olderBy(message.ownership, byMs) }
}
