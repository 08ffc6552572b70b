import assert from 'node:assert'
import { EventEmitter } from 'node:events'
import type { Cancel } from '../base/clock.ts'
import type { StoredRecords } from '../log/stored-records.ts'
import type { Connection, Eviction } from './connection.ts'
import { noteConnection } from './handover/handover.ts'
import type { Identity } from './identity.ts'
import { Followers } from './my-loc/followers.ts'
import { OWN_SESSION_PREFIX } from './own-sessions.ts'
import { SESSIONS, Session, type SessionContext } from './session.ts'
import type { Will, Wills } from './wills.ts'

interface ConnectRequest extends Identity {
  cleanStart: boolean
  expiryMs: number
  will?: Will | undefined
  /** How long ago its CONNECT came. */
  agoMs?: number
}

/** Without this, sessions that never expire would pile up until no new client could connect. */
interface Abandonment {
  afterMs: number
  onEnd(client: Identity, dropped: number): void
}

/** Every session at this gateway: connecting, taking over, expiring and coming back after a restart. */
export class Sessions {
  private readonly byId = new Map<string, Session>()
  /** By key: versions that wait for their new owner to release them. */
  readonly retired = new Map<string, Session>()
  /** `presence`: the client has come or gone, or its subscriptions have changed. */
  readonly events = new EventEmitter<{ presence: [clientId: string] }>()
  private readonly followers: Followers
  private readonly expiries = new Map<Session, Cancel>()

  constructor(
    private readonly context: SessionContext,
    readonly wills: Wills,
    private readonly abandonment: Abandonment,
  ) {
    this.followers = new Followers(context.environment)
  }

  get size(): number {
    return this.byId.size
  }

  get(clientId: string): Session | undefined {
    return this.byId.get(clientId)
  }

  values(): Iterable<Session> {
    return this.byId.values()
  }

  restore(records: StoredRecords): void {
    for (const [, record] of records.each(SESSIONS)) {
      const session = Session.restore(record, records, this.context)
      if (session.retired) this.retired.set(session.key, session)
      else this.house(session)
    }
    this.somethingMoved()
  }

  /** The clients that had a will here when the gateway last stopped, and have not been heard of since. */
  orphanedWills(): Identity[] {
    return this.wills.orphans()
  }

  withdrawOrphanedWill({ id, user }: Identity): void {
    if (this.wills.orphans().some((orphan) => orphan.id === id && orphan.user === user)) this.wills.discard(id)
  }

  publishOrphanedWills(): void {
    for (const { id } of this.wills.orphans()) {
      if (this.byId.has(id) || this.wills.isRecovered(id)) this.wills.trigger(id)
      else this.wills.fire(id)
    }
  }

  /** Makes a session whose client is away, to be filled in by `prepare` from another gateway's version. */
  adopt({ id, user }: Identity, prepare: (session: Session) => void): Session {
    const session = this.create(id, user)
    prepare(session)
    this.house(session)
    // A former owner that is still awaited has not been following it meanwhile.
    if (session.refreshLocation() && Object.keys(session.feed.holds).length > 0)
      session.gap({ cause: 'moves', count: 0 })
    return session
  }

  /** The client is at another gateway now: no will is sent for it. A persistent session is retired. */
  surrender(clientId: string, why: string): void {
    this.wills.discard(clientId)
    const session = this.byId.get(clientId)
    if (!session) return
    this.evict(session, 'taken-over')
    if (!session.persistent) {
      this.end(session)
      return
    }
    this.unlist(session)
    this.retired.set(session.key, session)
    session.retire(why)
  }

  release(session: Session, why: string): void {
    assert(session.retired, 'only a retired version can be released')
    this.retired.delete(session.key)
    session.end(why)
  }

  /** Gives the client its session, taking it from any earlier connection. */
  connect(request: ConnectRequest, connection: Connection): { session: Session; present: boolean } {
    let session = this.byId.get(request.id)
    // A removed user's session may live on in a copy, or at a gateway that was away.
    const incarnation = request.user === undefined ? undefined : this.context.environment.incarnationOf(request.user)
    const cleanStart = request.cleanStart || session?.isNamesakeOf(incarnation) === true
    if (session) {
      // A client that is back before its old connection was found dead has not gone anywhere.
      if (session.connection) this.wills.discard(session.id)
      this.evict(session, 'taken-over')
      this.cancelExpiry(session)
      if (cleanStart || !session.persistent) {
        this.end(session)
        session = undefined
      }
    }
    const present = session !== undefined
    session ??= this.create(request.id, request.user, request.expiryMs > 0)
    this.byId.set(session.id, session)
    session.incarnation = incarnation
    session.expiryMs = request.expiryMs
    noteConnection(session, request.agoMs ?? 0)
    session.attach(connection)
    this.wills.set(session, request.will)
    this.context.watcher.connected(session, cleanStart)
    this.events.emit('presence', session.id)
    return { session, present }
  }

  disconnect(session: Session, withWill: boolean): void {
    session.detach()
    if (withWill) this.wills.trigger(session.id)
    else this.wills.discard(session.id)
    if (session.persistent) this.scheduleExpiry(session)
    else this.end(session)
    this.events.emit('presence', session.id)
  }

  end(session: Session): void {
    this.wills.fire(session.id)
    this.unlist(session)
    session.end('it is over at this gateway')
    this.context.watcher.ended(session)
  }

  subscriptionsChanged(session: Session): void {
    this.followers.update(session)
    this.events.emit('presence', session.id)
  }

  /** `names` are objects, client ids and users. Without them, anything may have moved. */
  somethingMoved(names?: readonly string[]): void {
    this.followers.moved(names)
  }

  /** Wills stay on disk: they are published at the next start. */
  stop(): void {
    for (const session of this.byId.values()) this.evict(session, 'stopping')
    for (const cancel of this.expiries.values()) cancel()
    this.wills.stop()
  }

  private create(id: string, user: string | undefined, isStored = true): Session {
    return new Session(id, user, this.context.log.uniqueName(), this.context, isStored)
  }

  private house(session: Session): void {
    if (session.awaySinceMs === undefined) session.markAway(this.context.clock.monotonicMs())
    this.byId.set(session.id, session)
    this.scheduleExpiry(session)
    this.subscriptionsChanged(session)
  }

  private unlist(session: Session): void {
    this.cancelExpiry(session)
    this.byId.delete(session.id)
    this.followers.remove(session)
    this.context.onEnd(session)
    this.events.emit('presence', session.id)
  }

  private evict(session: Session, reason: Eviction): void {
    const { connection } = session
    if (!connection) return
    session.detach()
    connection.evict(reason)
  }

  private scheduleExpiry(session: Session): void {
    const { clock } = this.context
    const { afterMs, onEnd } = this.abandonment
    const isCutShort = afterMs < session.expiryMs && !session.id.startsWith(OWN_SESSION_PREFIX)
    const leftMs = (isCutShort ? afterMs : session.expiryMs) - (clock.monotonicMs() - (session.awaySinceMs ?? 0))
    const expire = (): void => {
      if (isCutShort) onEnd(session, session.feed.backlog.messages)
      this.end(session)
    }
    if (Number.isFinite(leftMs)) this.expiries.set(session, clock.after(leftMs, expire))
  }

  private cancelExpiry(session: Session): void {
    this.expiries.get(session)?.()
    this.expiries.delete(session)
  }
}
