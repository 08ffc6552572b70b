import type { Cancel } from '../../log/clock.ts'
import { gatewayOf } from '../../log/origin.ts'
import type { Session } from '../../sessions/session.ts'
import type { Identity } from '../../sessions/surroundings.ts'
import { clientKey } from '../directory.ts'
import { MemberService } from '../member-service.ts'
import type { Mesh } from '../mesh.ts'
import type { Summons } from './cluster.ts'
import { type Case, ListingReview, type ReviewHost } from './listing-review.ts'
import { type ParcelParts, ParcelPost } from './parcel-post.ts'

/** Past these, a connection is not told to the other sites until the next round over all sessions. */
const MAX_CASES = 50_000
const MAX_QUEUED = 8
const BACKGROUND_REVIEWS = 8
const RETRY_MS = 1000
const ROUND_MS = 86_400_000
/** CONNACK waits this much longer for a session that is on its way, since a new one would get its backlog out of order. */
const FOUND_WAIT_MS = 4000
const MEMBER_TIMEOUT_MS = 3000
/** A site that was out of reach looks at all its listings when it is back, so these are for a summons that was lost. */
const SUMMON_AGAIN_MS = [2000, 10_000, 60_000]

export interface Arrival {
  cleanStart: boolean
  expiryMs: number
}

interface OpenCase extends Case {
  /** One review at a time; the first is running. */
  readonly queue: { summons: Summons | undefined; done(): void }[]
}

/** Roaming between sites: decides when each session's listing is reviewed, and by which member. */
export class SiteRoaming {
  private readonly host: ReviewHost
  private readonly members: MemberService<Summons, true>
  private readonly cases = new Map<string, OpenCase>()
  /** To be reviewed when there is time. */
  private readonly due = new Map<string, Identity>()
  private inBackground = 0
  private cancelPause: Cancel | undefined
  private cancelRound: Cancel | undefined
  private discarding = false

  constructor(
    private readonly parts: ParcelParts,
    private readonly mesh: Mesh,
  ) {
    this.host = {
      ...parts,
      post: new ParcelPost(parts),
      discard: (session) => this.discard(session),
      summonLater: (origin, summons) => this.summonLater(origin, summons, SUMMON_AGAIN_MS),
      pass: (summons) => {
        const holder = this.holderOf(summons.client)
        if (holder !== mesh.self) this.members.ask(holder, summons, MEMBER_TIMEOUT_MS, () => {})
      },
    }
    this.members = new MemberService('summons', mesh, parts.network.parts.clock, (summons, reply) =>
      this.review(summons.client, summons, () => reply(true)),
    )
    parts.carrier.onSummons = (summons, done): void =>
      this.members.ask(this.holderOf(summons.client), summons, MEMBER_TIMEOUT_MS, (acted) => acted && done())
  }

  /** Brings the client's session from another site, if it is at none of this one's gateways. */
  arrive(client: Identity, { cleanStart, expiryMs }: Arrival, waitMs: number, done: () => void): void {
    const { carrier, network } = this.parts
    const { clock } = network.parts
    const lasting = expiryMs > 0 || !cleanStart
    const subject = lasting || carrier.reach ? this.open(client) : undefined
    if (!subject) {
      done()
      return
    }
    subject.unlisted = { wipe: cleanStart || subject.unlisted?.wipe === true, lasting, overdue: !carrier.reach }
    if (!carrier.reach) {
      this.due.set(clientKey(client), client)
      done()
      return
    }
    const waiter = (): void => {
      cancel?.()
      if (subject.waiters.delete(waiter)) done()
    }
    const waits = lasting && (cleanStart || !this.host.post.sessionOf(client))
    const overdue = (): void => {
      if (subject.isFound) cancel = clock.after(FOUND_WAIT_MS, waiter)
      else waiter()
    }
    let cancel = waits ? clock.after(waitMs, overdue) : undefined
    subject.waiters.add(waiter)
    this.review(client, undefined, waiter)
    if (!waits) waiter()
  }

  ended({ id, user }: Session): void {
    if (!this.discarding) this.reviewLater({ id, user })
  }

  /** Call when the backbone has come within reach: clients may have gone to other sites meanwhile. */
  reviewAll(): void {
    const { sessions, network } = this.parts
    for (const { id, user, persistent } of sessions.values()) if (persistent) this.reviewLater({ id, user })
    this.workOff()
    this.cancelRound?.()
    this.cancelRound = network.parts.clock.after(ROUND_MS, () => this.reviewAll())
  }

  private open(client: Identity): OpenCase | undefined {
    const key = clientKey(client)
    if (!this.parts.terms.roams(client)) {
      // No review will settle it now, and its clean start must not end a later session.
      if (this.cases.get(key)?.queue.length === 0) this.cases.delete(key)
      return undefined
    }
    if (!this.cases.has(key) && this.cases.size >= MAX_CASES) return undefined
    const subject = this.cases.get(key) ?? {
      client,
      unlisted: undefined,
      isFound: false,
      waiters: new Set(),
      queue: [],
    }
    this.cases.set(key, subject)
    return subject
  }

  /** The member that has the session, or this one if none that is linked has. */
  private holderOf(client: Identity): string {
    const { directory, network } = this.parts
    const { owner, ended } = directory.of(client) ?? {}
    const isAtMember = owner !== undefined && !ended && network.isInSite(owner) && network.reaches(owner)
    return isAtMember ? gatewayOf(owner) : this.mesh.self
  }

  private review(client: Identity, summons: Summons | undefined, done: () => void): void {
    const subject = this.open(client)
    if (!subject || subject.queue.length >= MAX_QUEUED) {
      if (subject) this.reviewAfterPause(client)
      done()
    } else if (subject.queue.push({ summons, done }) === 1) this.runFirst(subject)
  }

  private runFirst(subject: OpenCase): void {
    const { client, queue } = subject
    const [first] = queue
    if (!first) {
      if (!subject.unlisted) this.cases.delete(clientKey(client))
      return
    }
    new ListingReview(this.host, subject, first.summons, (settled) => {
      if (!settled) this.retryLater(subject)
      first.done()
      queue.shift()
      this.runFirst(subject)
    }).start()
  }

  private retryLater({ client, unlisted }: Case): void {
    if (unlisted) unlisted.overdue = true
    this.reviewAfterPause(client)
  }

  private reviewAfterPause(client: Identity): void {
    this.due.set(clientKey(client), client)
    this.cancelPause ??= this.parts.network.parts.clock.after(RETRY_MS, () => {
      this.cancelPause = undefined
      this.workOff()
    })
  }

  private reviewLater(client: Identity): void {
    if (!this.parts.terms.roams(client) || this.due.size >= MAX_CASES) return
    this.due.set(clientKey(client), client)
    if (this.due.size === 1) this.parts.network.parts.clock.soon(() => this.workOff())
  }

  private workOff(): void {
    const { carrier, network } = this.parts
    for (const [key, client] of this.due) {
      if (this.inBackground >= BACKGROUND_REVIEWS || this.cancelPause || !carrier.reach) return
      this.due.delete(key)
      this.inBackground++
      this.review(client, undefined, () =>
        network.parts.clock.soon(() => {
          this.inBackground--
          this.workOff()
        }),
      )
    }
  }

  private discard(session: Session): void {
    const { sessions } = this.parts
    sessions.dismiss(session)
    this.discarding = true
    sessions.end(session)
    this.discarding = false
  }

  /** By then nothing is known of the client's connection, nor whether it has made a new session there. */
  private summonLater(origin: string, { client }: Summons, [delayMs, ...later]: readonly number[]): void {
    if (delayMs === undefined) return
    const { carrier, network } = this.parts
    network.parts.clock.after(delayMs, () => {
      const summons = { client, connected: this.host.post.sessionOf(client)?.connection !== undefined, wipe: false }
      carrier.call('summon', { origin, summons }, (answer) => answer || this.summonLater(origin, summons, later))
    })
  }
}
