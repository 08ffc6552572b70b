import type { Cancel } from '../../base/clock.ts'
import { gatewayOf } from '../../log/origin.ts'
import type { Identity } from '../../sessions/identity.ts'
import type { Session } from '../../sessions/session.ts'
import type { Mesh } from '../mesh/mesh.ts'
import { MeshRpc } from '../mesh/mesh-rpc.ts'
import { clientKey } from '../roaming/directory.ts'
import { epochOf } from '../roaming/ownership.ts'
import type { HandoverRequest } from './cluster.ts'
import { ConnectionRevisions } from './connection-revisions.ts'
import { type Case, OwnerReview, type ReviewHost, turnAway } from './owner-review.ts'
import { SessionTransfers, type TransferParts } from './session-transfers.ts'

/** Past these, a connection is not told to the other sites until the next round over all sessions. */
const MAX_CASES = 50_000
const MAX_QUEUED = 8
const BACKGROUND_REVIEWS = 8
const RETRY_MS = 1000
const ROUND_MS = 86_400_000
/** CONNACK waits this much longer for a session that is on its way, since a new one would get its backlog out of order. */
const FOUND_WAIT_MS = 4000
const MEMBER_TIMEOUT_MS = 3000
const OVERTAKEN_WAIT_MS = 250
/** A site that was out of reach looks at all its owner records when it is back, so these are for a handover request that was lost. */
const REQUEST_AGAIN_MS = [2000, 10_000, 60_000]

export interface Arrival {
  cleanStart: boolean
  expiryMs: number
}

interface DatedArrival extends Arrival {
  /** When the CONNECT came. The search within the site has taken time since, in which the client may have moved on. */
  atMs: number
}

interface OpenCase extends Case {
  /** One review at a time; the first is running. */
  readonly queue: { handoverRequest: HandoverRequest | undefined; done: ((reviewed: boolean) => void)[] }[]
}

/** Roaming between sites: decides when each session's owner record is reviewed, and by which member. */
export class SiteRoaming {
  private readonly host: ReviewHost
  private readonly members: MeshRpc<HandoverRequest, true>
  private readonly turns: MeshRpc<{ client: Identity; agoMs: number }, boolean>
  /** How long ago a client last connected. */
  private readonly connections: MeshRpc<Identity, number>
  private readonly cases = new Map<string, OpenCase>()
  /** To be reviewed when there is time. */
  private readonly due = new Map<string, Identity>()
  private inBackground = 0
  private cancelPause: Cancel | undefined
  private cancelRound: Cancel | undefined
  private discarding = false

  constructor(
    private readonly parts: TransferParts,
    private readonly mesh: Mesh,
  ) {
    this.host = {
      ...parts,
      post: new SessionTransfers(parts),
      revisions: new ConnectionRevisions(),
      discard: (session) => this.discard(session),
      requestLater: (origin, handoverRequest) => this.requestLater(origin, handoverRequest, REQUEST_AGAIN_MS),
      reviewAfterPause: (client) => this.reviewAfterPause(client),
      askForTurn: (origin, { client, arrivedMs }, done) => {
        const agoMs = parts.clock.monotonicMs() - arrivedMs
        this.turns.ask(gatewayOf(origin), { client, agoMs }, MEMBER_TIMEOUT_MS, (given) => done(given !== false))
      },
      askIfOvertaken: (subject, done) => {
        const askedMs = parts.clock.monotonicMs()
        this.connections.ask(this.holderOf(subject.client), subject.client, OVERTAKEN_WAIT_MS, (agoMs) =>
          done(agoMs !== undefined && askedMs - agoMs > subject.arrivedMs),
        )
      },
      pass: (handoverRequest, member = this.holderOf(handoverRequest.client)) => {
        if (member !== mesh.self) this.members.ask(member, handoverRequest, MEMBER_TIMEOUT_MS, () => {})
      },
    }
    this.members = new MeshRpc('summons', mesh, parts.clock, (handoverRequest, reply) =>
      this.answer(handoverRequest, reply),
    )
    this.turns = new MeshRpc('turn', mesh, parts.clock, ({ client, agoMs }, reply) =>
      this.giveTurn(client, agoMs, reply),
    )
    this.connections = new MeshRpc('connected-ago', mesh, parts.clock, (client, reply) =>
      reply(this.host.post.sessionOf(client)?.connectedAgoMs),
    )
    // Its client may have gone to another site, and then it has to follow.
    parts.roaming.events.on('unexpected', (client) => this.reviewLater(client))
    parts.carrier.events.on('handoverRequest', (origin, handoverRequest, done) =>
      this.members.ask(
        this.holderOf(handoverRequest.client, origin),
        handoverRequest,
        MEMBER_TIMEOUT_MS,
        (acted) => acted && done(),
      ),
    )
  }

  /** Brings the client's session from another site, if it is at none of this one's gateways. `done` gets false if it has moved on. */
  arrive(client: Identity, arrival: DatedArrival, waitMs: number, done: (won: boolean) => void): void {
    const { cleanStart, expiryMs, atMs } = arrival
    const { carrier, network } = this.parts
    const { clock } = this.parts
    const lasting = expiryMs > 0 || !cleanStart
    const subject = lasting || carrier.reach ? this.open(client) : undefined
    if (!subject) {
      done(true)
      return
    }
    subject.arrivedMs = Math.max(subject.arrivedMs, atMs)
    subject.connection = {}
    const wipeMs = cleanStart ? subject.arrivedMs : subject.unlisted?.wipeMs
    subject.unlisted = { wipeMs, lasting, overdue: !carrier.reach }
    if (!carrier.reach) {
      this.due.set(clientKey(client), client)
      refuseEarlier(subject)
      done(true)
      return
    }
    const { directory } = this.parts
    const { connection } = subject
    const before = directory.of(client)
    // A clean start that went on now would wipe what the client has since done at another member.
    const hasMovedOn = (): boolean => {
      const now = directory.of(client)
      return !!now && !now.ended && !network.isOwn(now.owner) && (!before || epochOf(now) > epochOf(before))
    }
    const waiter = (won = true): void => {
      cancel?.()
      if (subject.waiters.has(waiter)) refuseEarlier(subject, waiter)
      if (!subject.waiters.delete(waiter)) return
      const goesOn = won && !hasMovedOn()
      done(goesOn)
      const session = this.host.post.sessionOf(client)
      if (goesOn && session?.connection && subject.connection === connection)
        this.host.revisions.note(session, connection)
    }
    const waits = lasting && (cleanStart || !this.host.post.sessionOf(client))
    const overdue = (): void => {
      if (subject.isFound) cancel = clock.after(FOUND_WAIT_MS, waiter)
      else waiter()
    }
    let cancel = waits ? clock.after(waitMs, overdue) : undefined
    subject.waiters.add(waiter)
    this.review(client, undefined, () => waiter())
    if (!waits) waiter()
  }

  ended({ id, user }: Session): void {
    if (!this.discarding) this.reviewLater({ id, user })
  }

  /** Call when the backbone has come within reach: clients may have gone to other sites meanwhile. */
  reviewAll(): void {
    const { sessions } = this.parts
    for (const { id, user, persistent } of [...sessions.values(), ...sessions.retired.values()])
      if (persistent) this.reviewLater({ id, user })
    this.workOff()
    this.cancelRound?.()
    this.cancelRound = this.parts.clock.after(ROUND_MS, () => this.reviewAll())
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
      arrivedMs: Number.NEGATIVE_INFINITY,
      connection: {},
      awaitsTurn: false,
      waitsAt: undefined,
      onWait: new Set(),
      isFound: false,
      unrequested: undefined,
      waiters: new Set(),
      queue: [],
    }
    this.cases.set(key, subject)
    return subject
  }

  private answer(handoverRequest: HandoverRequest, reply: (acted?: true) => void): void {
    const { client, replaced = Number.POSITIVE_INFINITY } = handoverRequest
    const subject = this.open(client)
    let replied = false
    const replyOnce = (acted: boolean): void => {
      subject?.onWait.delete(answerEarly)
      if (!replied) reply(acted || undefined)
      replied = true
    }
    // Sites may be waiting for each other in a ring, also by way of a member's turn. One that has claimed since the
    // asker did has nothing to hand in to it, so it answers at once.
    const answerEarly = (): void => {
      if ((subject?.waitsAt ?? 0) > replaced) replyOnce(true)
    }
    subject?.onWait.add(answerEarly)
    answerEarly()
    this.review(client, handoverRequest, replyOnce)
  }

  /** Of two members that a client waits at, the one that it came to later goes on, once the other's calls are done. */
  private giveTurn(client: Identity, agoMs: number, reply: (given: boolean) => void): void {
    const subject = this.cases.get(clientKey(client))
    const running = subject?.queue[0]
    if (!subject || !running) reply(true)
    else if (subject.waiters.size > 0 && this.parts.clock.monotonicMs() - subject.arrivedMs < agoMs) reply(false)
    else {
      if (subject.waiters.size > 0) turnAway(subject)
      if (subject.awaitsTurn || !subject.isFound) reply(true)
      else running.done.push(() => reply(true))
    }
  }

  /** The member that has the session, or else the one that was `named`, which may be about to; or else this one. */
  private holderOf(client: Identity, named?: string): string {
    const { directory, network } = this.parts
    const { owner, ended } = directory.of(client) ?? {}
    const holder = [ended ? undefined : owner, named].find(
      (origin) => origin !== undefined && network.isInSite(origin) && network.reaches(origin),
    )
    return holder === undefined ? this.mesh.self : gatewayOf(holder)
  }

  private review(
    client: Identity,
    handoverRequest: HandoverRequest | undefined,
    done: (reviewed: boolean) => void,
  ): void {
    const subject = this.open(client)
    const last = subject?.queue.slice(1).at(-1)
    const isSame =
      last &&
      last.handoverRequest?.connected === handoverRequest?.connected &&
      last.handoverRequest?.wipe === handoverRequest?.wipe
    if (isSame && last.done.length < MAX_QUEUED) last.done.push(done)
    else if (!subject || subject.queue.length >= MAX_QUEUED) {
      if (subject) this.reviewAfterPause(client)
      done(!subject && !this.parts.terms.roams(client))
    } else if (subject.queue.push({ handoverRequest, done: [done] }) === 1) this.runFirst(subject)
  }

  private runFirst(subject: OpenCase): void {
    const { client, queue } = subject
    const [first] = queue
    if (!first) {
      if (!subject.unlisted && !subject.unrequested) this.cases.delete(clientKey(client))
      return
    }
    new OwnerReview(this.host, subject, first.handoverRequest, (settled) => {
      if (!settled) this.retryLater(subject)
      for (const done of first.done) done(true)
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
    this.cancelPause ??= this.parts.clock.after(RETRY_MS, () => {
      this.cancelPause = undefined
      this.workOff()
    })
  }

  private reviewLater(client: Identity): void {
    if (!this.parts.terms.roams(client) || this.due.size >= MAX_CASES) return
    this.due.set(clientKey(client), client)
    if (this.due.size === 1) this.parts.clock.soon(() => this.workOff())
  }

  private workOff(): void {
    const { carrier } = this.parts
    for (const [key, client] of this.due) {
      if (this.inBackground >= BACKGROUND_REVIEWS || this.cancelPause || !carrier.reach) return
      this.due.delete(key)
      this.inBackground++
      this.review(client, undefined, () =>
        this.parts.clock.soon(() => {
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
  private requestLater(origin: string, { client }: HandoverRequest, [delayMs, ...later]: readonly number[]): void {
    if (delayMs === undefined) return
    const { carrier } = this.parts
    this.parts.clock.after(delayMs, () => {
      const handoverRequest = {
        client,
        connected: this.host.post.sessionOf(client)?.connection !== undefined,
        wipe: false,
      }
      carrier.call(
        'requestHandover',
        { origin, handoverRequest },
        (answer) => answer || this.requestLater(origin, handoverRequest, later),
      )
    })
  }
}

/** Connections that still wait from before `latest` have been given up, and would evict it if they went on. */
function refuseEarlier({ waiters }: Case, latest?: (won: boolean) => void): void {
  for (const waiter of [...waiters]) {
    if (waiter === latest) return
    waiter(false)
  }
}
