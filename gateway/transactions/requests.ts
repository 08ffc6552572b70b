import { createHash } from 'node:crypto'
import { quote, Reason, Refusal } from '../base/refusal.ts'
import { formatDuration } from '../filters/duration.ts'
import { unescapeLevel } from '../filters/topic.ts'
import { sizeOf } from '../log/entry.ts'
import { joined, seqAt } from '../log/frontier.ts'
import { gatewayOf } from '../log/origin.ts'
import type { Held } from '../sessions/delivery/holds.ts'
import type { Session } from '../sessions/session.ts'
import type { Posting } from '../sessions/wills.ts'
import type { Answers } from './answers.ts'
import { type Command, DEFAULT_TIMEOUT_MS, isValidId, MAX_ID_LENGTH, readCommand } from './commands.ts'
import type { Coordinator, TransactionStores } from './coordinator.ts'
import type { TransactionParts } from './parts.ts'
import type { Reachability } from './reachability.ts'
import { bytesOfStaged } from './staged-messages.ts'
import { CONSUME_PREFIX, splitPrefixes, TX_PREFIX, TX_TOPIC } from './topics.ts'
import { isActive, MAX_ACTIVE, MAX_BYTES, MAX_CONSUMED, MAX_MESSAGES, type Options } from './transaction.ts'
import type { TransactionRecord } from './transaction-table.ts'
import { outOfReach } from './verdict.ts'

const RECORD_BYTES = 2000

/** One PUBLISH of a client. */
interface Request {
  session: Session
  posting: Posting
  /** Tells a packet that is sent again from another with the same message. */
  digest: number
}

/** Carries out what clients publish on `$tx`, `$me/tx` and `$me/consume`. */
export class Requests {
  constructor(
    private readonly parts: TransactionParts,
    private readonly stores: TransactionStores,
    private readonly coordinator: Coordinator,
    private readonly reachability: Reachability,
    private readonly answers: Answers,
  ) {}

  /** Calls `onDurable` later if, and only if, it returns `'awaited'`. */
  take(session: Session, posting: Posting, packetId: number, onDurable: () => void): Refusal | 'awaited' | 'done' {
    const { topic, payload, qos } = posting
    const digest = createHash('sha256').update(`${packetId} ${topic}\0`).update(payload).digest().readUIntLE(0, 6)
    const request = { session, posting, digest }
    const refusal =
      topic === TX_TOPIC
        ? this.runCommand(request)
        : topic.startsWith(TX_PREFIX)
          ? this.add(request)
          : this.consume(request)
    if (refusal) return refusal
    if (qos > 0) this.parts.log.whenDurable(onDurable)
    return qos > 0 ? 'awaited' : 'done'
  }

  /** For a transaction that was aborted at another site, so that the rest of it is refused here. */
  noteAborted(session: Session, id: string, reason: string): void {
    this.fail(this.beginAfresh({ session, digest: 0 }, id), Reason.implementationSpecific, reason)
  }

  private runCommand(request: Request): Refusal | undefined {
    const { session, posting } = request
    const command = readCommand(posting.payload)
    if ('problem' in command) {
      const { id, problem, isBegin } = command
      // Or its messages would begin it without the options.
      if (id !== undefined && isBegin) return this.fail(this.beginAfresh(request, id), Reason.invalidPayload, problem)
      return this.refuse(session, id, Reason.invalidPayload, problem)
    }
    if (command.do === 'begin') return this.begin(request, command)
    const found = this.stores.table.latest(session, command.id)
    if (!found) this.answerUnknown(session, command.id)
    else if (command.do === 'commit') this.commit(request, found, command)
    else this.abort(session, found)
    return undefined
  }

  private begin(request: Request, command: Extract<Command, { do: 'begin' }>): Refusal | undefined {
    const { session, posting, digest } = request
    const { id, trigger: name, shared, timeout, awaitDelivery, awaitReaction } = command
    const { network, registry } = this.parts
    const latest = this.stores.table.latest(session, id)
    let found = posting.duplicate && latest?.value.terms.digest === digest ? latest : undefined
    if (!found) {
      // Begun afresh, it would commit without what it has had so far.
      if (latest && isActive(latest.value))
        return this.fail(latest, Reason.invalidPayload, 'begin must come first, and once')
      if (name && !network.isInTree(name.coordinator))
        return this.fail(
          this.beginAfresh(request, id),
          Reason.invalidPayload,
          'its trigger is of no gateway known here',
        )
      if (name && this.stores.ballots.isFull)
        return this.fail(this.beginAfresh(request, id), Reason.quotaExceeded, 'too many triggers have yet to end')
      const role = session.user === undefined ? 'service' : registry.get('users', session.user)?.role
      const trigger = name && {
        ...name,
        if: shared ? ('committed' as const) : command.if,
        isVital: shared === true || command.vital === true,
        isTrusted: role === 'service' || role === 'admin',
      }
      found = this.beginAfresh(request, id, {
        isBegun: true,
        isResent: posting.duplicate || undefined,
        timeoutMs: timeout ?? DEFAULT_TIMEOUT_MS,
        awaitDelivery,
        awaitReaction,
        trigger,
      })
      this.coordinator.vote(found, 'open')
    }
    if (isActive(found.value)) this.answers.tell(session, { id, state: 'open' })
    return undefined
  }

  private beginAfresh(request: Omit<Request, 'posting'>, id: string, options?: Options): TransactionRecord {
    const latest = this.stores.table.latest(request.session, id)
    // Its outcome would be taken for that of the new one.
    if (latest && !latest.value.commit)
      this.stores.table.update(latest.ref, { abort: { cause: 'client' }, isTold: true, isReleased: true })
    return this.create(request, id, latest, options)
  }

  private create(
    { session, digest }: Omit<Request, 'posting'>,
    id: string,
    former: TransactionRecord | undefined,
    options?: Options,
  ): TransactionRecord {
    const { log, clock, quota } = this.parts
    const { table } = this.stores
    const client = { id: session.id, user: session.user }
    const ref = createHash('sha256')
      .update(`${log.uniqueName()} ${clock.wallMs()} ${digest}`)
      .digest('hex')
      .slice(0, 24)
    const generation = former ? former.value.terms.generation + 1 : 0
    const terms = { client, id, generation, coordinator: log.origin, isPersistent: session.persistent, digest }
    const isCrowded = table.activeOf(client).length >= MAX_ACTIVE
    const full = quota.refusal(client.user, RECORD_BYTES)
    const reason = isCrowded ? `this client has ${MAX_ACTIVE} open transactions` : full && `there is no room: ${full}`
    this.answers.noteBegun(ref, session)
    return table.add(ref, {
      terms: { ...terms, timeoutMs: DEFAULT_TIMEOUT_MS, ...options },
      staged: { [log.origin]: 0 },
      consumed: [],
      abort: reason ? { cause: 'fault', reason } : undefined,
    })
  }

  private commit(
    request: Request,
    found: TransactionRecord,
    { count, begun }: Extract<Command, { do: 'commit' }>,
  ): void {
    const { table, staged } = this.stores
    const { ref, value, openedMs } = found
    if (value.commit || this.lapse(request, found) !== undefined) {
      if (!value.isReleased) table.update(ref, { isReleased: true })
    } else {
      const { digests, counts } = staged.batchOf(ref)
      const commit = {
        afterMs: this.parts.clock.monotonicMs() - openedMs,
        count,
        needsBegin: begun || undefined,
        digests: [...digests],
      }
      table.update(ref, { commit, staged: { ...counts }, isReleased: true })
    }
    this.answers.reply(request.session, found, value.outcome?.state === 'aborted' ? 'it had been aborted' : undefined)
  }

  private abort(session: Session, found: TransactionRecord): void {
    const { ref, value } = found
    const isTooLate = value.outcome?.state === 'committed'
    if (!isTooLate) this.stores.table.update(ref, { abort: { cause: 'client' }, isReleased: true })
    this.answers.reply(session, found, isTooLate ? 'it had committed before the abort' : undefined)
  }

  private answerUnknown(session: Session, id: string): void {
    const absent = session.persistent ? (this.reachability.absentMember() ?? this.unheardFrom(session)) : undefined
    const doubt = absent ? outOfReach(absent) : this.stores.table.hasForgotten(session) && 'old outcomes are forgotten'
    if (doubt) this.answers.tell(session, { id, state: 'unknown', reason: `it is not known here, and ${doubt}` })
    else this.answers.tell(session, { id, state: 'aborted', reason: 'there is no such transaction' })
  }

  /** A gateway that is out of reach, or has had the session and has not handed it over. */
  private unheardFrom(session: Session): string | undefined {
    const { network, overlay } = this.parts
    const { visits = {}, wiped = {} } = overlay.directory.of(session) ?? {}
    const known = joined(session.vectors.absorbed, wiped)
    // A session can overtake its transactions on an uplink, so a holder counts until it has been released.
    const holders = session.feed.sources.map(({ holder }) => holder)
    const mayKnow = (origin: string): boolean =>
      !network.reaches(origin) || holders.includes(origin) || seqAt(visits, origin) > seqAt(known, origin)
    const origin = Object.keys(session.feed.holds)[0] ?? this.reachability.beyondUplinks().find(mayKnow)
    return origin && gatewayOf(origin)
  }

  private add(request: Request): Refusal | undefined {
    const { session, posting, digest } = request
    const [, written = ''] = posting.topic.split('/', 2)
    const id = unescapeLevel(written)
    if (!isValidId(id) || posting.topic.length <= TX_PREFIX.length + written.length + 1) {
      const problem = `$tx must be written $tx/<id>/<topic>, with an id of 1 to ${MAX_ID_LENGTH} characters`
      return this.refuse(session, undefined, Reason.invalidTopic, problem)
    }
    const inner = { ...posting, topic: posting.topic.slice(TX_PREFIX.length + written.length + 1) }
    const latest = this.stores.table.latest(session, id)
    if (latest && posting.duplicate && this.hasHad(latest, inner, digest)) return undefined
    const found =
      latest && !isOver(latest)
        ? latest
        : this.create(request, id, latest, { timeoutMs: DEFAULT_TIMEOUT_MS, isResent: posting.duplicate || undefined })
    const lapsed = this.lapse(request, found)
    if (lapsed !== undefined) {
      if (found.value.isTold) this.answers.reply(session, found)
      return new Refusal(
        Reason.implementationSpecific,
        `the transaction ${quote(id)} is aborted (${lapsed}): use a new id`,
      )
    }
    return inner.topic.startsWith(CONSUME_PREFIX)
      ? this.claim({ ...request, posting: inner }, found)
      : this.stage({ ...request, posting: inner }, found)
  }

  private hasHad({ ref, value }: TransactionRecord, { topic }: Posting, digest: number): boolean {
    if (topic.startsWith(CONSUME_PREFIX)) return value.consumed.some((each) => each.endsWith(` ${digest}`))
    return this.stores.staged.batchOf(ref).digests.has(digest) || value.commit?.digests.includes(digest) === true
  }

  /** Why it can take no more, if it cannot. */
  private lapse({ posting }: Request, { ref, value, openedMs }: TransactionRecord): string | undefined {
    const { abort, outcome, terms } = value
    if (outcome) return outcome.reason ?? `it has ${outcome.state}`
    const isLate = this.parts.clock.monotonicMs() - openedMs > terms.timeoutMs
    if (!abort && !isLate) return undefined
    const reason = abort?.reason ?? `its time limit of ${formatDuration(terms.timeoutMs)} has passed`
    // What is sent for the first time cannot have been committed elsewhere.
    if (!posting.duplicate) this.stores.table.update(ref, { abort: { cause: 'fault', reason } })
    return reason
  }

  private stage({ session, posting, digest }: Request, found: TransactionRecord): Refusal | undefined {
    const { intake, quota, network, log } = this.parts
    const { table, staged, publisher } = this.stores
    const { ref, value } = found
    const draft = intake.prepare(session, { ...posting, qos: posting.qos || 1 })
    if (draft instanceof Refusal) return this.fail(found, draft.reason, `${quote(posting.topic)}: ${draft.message}`)
    const { byKey, bytes } = staged.batchOf(ref)
    if (byKey.size >= MAX_MESSAGES || bytes + sizeOf(draft) > MAX_BYTES)
      return this.fail(
        found,
        Reason.quotaExceeded,
        `a transaction may have ${MAX_MESSAGES} messages, and ${MAX_BYTES} bytes`,
      )
    const full = quota.refusal(session.user, bytesOfStaged(draft))
    if (full) return this.fail(found, Reason.quotaExceeded, `there is no room: ${full}`)
    const counts = staged.add({ ref, user: session.user, digest, isResent: posting.duplicate === true, draft })
    publisher.showImmediately(found, draft)
    // A coordinator in this mesh is sent the messages themselves, and needs no count.
    if (!network.isInSite(value.terms.coordinator)) table.update(ref, { staged: counts })
    else if (!(log.origin in value.staged)) table.update(ref, { staged: { [log.origin]: 0 } })
    return undefined
  }

  private claim(request: Request, found: TransactionRecord): Refusal | undefined {
    const { table } = this.stores
    if (found.value.consumed.length >= MAX_CONSUMED)
      return this.fail(found, Reason.quotaExceeded, `a transaction may consume ${MAX_CONSUMED} messages`)
    const candidates = heldBy(request).map(({ hold: { name } }) => ({ name, claims: table.claimsOn(name) }))
    const chosen =
      candidates.find(({ claims }) => claims.length === 0) ??
      // A worker that has restarted gets its job again while its former transaction is still open.
      candidates.find(({ claims }) => claims.every(({ ref, claim }) => claim === 'open' && ref !== found.ref))
    if (!chosen) return this.fail(found, Reason.invalidPayload, nothingHeld(request))
    for (const rival of chosen.claims)
      this.fail(rival, Reason.invalidPayload, 'a later transaction consumes its message')
    table.update(found.ref, { consumed: [`${chosen.name} ${request.digest}`] })
    return undefined
  }

  private consume(request: Request): Refusal | undefined {
    const { session, posting } = request
    // Sent twice, it could consume a second message of the same content. Sent once too seldom, it only repeats one.
    if (posting.duplicate && posting.qos === 1) return undefined
    const [held] = heldBy(request)
    if (!held) return this.refuse(session, undefined, Reason.invalidPayload, nothingHeld(request))
    session.outbox.holds?.consume(held.hold.name)
    session.checkpoint()
    return undefined
  }

  private fail({ ref }: TransactionRecord, code: Refusal['reason'], reason: string): Refusal {
    this.stores.table.update(ref, { abort: { cause: 'fault', reason } })
    return new Refusal(code, reason)
  }

  private refuse(session: Session, id: string | undefined, code: Refusal['reason'], reason: string): Refusal {
    this.answers.tell(session, { id, state: 'refused', reason })
    return new Refusal(code, reason)
  }
}

/** Whether its client has ended it, so that a further message begins another. */
function isOver({ value: { commit, abort, outcome } }: TransactionRecord): boolean {
  return abort?.cause === 'client' || (outcome ? outcome.state === 'committed' : commit !== undefined)
}

function nothingHeld({ posting }: Request): string {
  return `no message on ${quote(posting.topic.slice(CONSUME_PREFIX.length))} with that payload is held for this client`
}

function heldBy({ session, posting }: Request): Held[] {
  const { prefix, topic } = splitPrefixes(posting.topic.slice(CONSUME_PREFIX.length))
  const found = session.outbox.holds?.find({ topic, payload: posting.payload }) ?? []
  return found.filter((delivery) => prefix === '' || delivery.prefix === prefix)
}
