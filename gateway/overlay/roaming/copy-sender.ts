import type { Identity } from '../../sessions/identity.ts'
import type { Session } from '../../sessions/session.ts'
import type { SessionCopy } from '../links/messages.ts'
import type { Peer } from '../links/peer.ts'
import { FrontierDeltas } from './frontier-deltas.ts'
import { epochOf } from './ownership.ts'
import { type SessionProgress, withFrontiers } from './packed-copy.ts'
import type { WholeCopy } from './session-replica.ts'

const SESSIONS_PER_MESSAGE = 256

/** A session as it is now. Equal strings say that a member which has had the one needs no more of the other. */
export interface Snapshot {
  copy: WholeCopy
  /** Its subscriptions and its epoch. */
  state: string
  /** All but its subscriptions and what it has acknowledged. Without one, it is always sent. */
  fingerprint: string | undefined
}

export interface CopySource {
  /** Nothing if the session has ended or left. */
  snapshotOf(session: Session): Snapshot | undefined
  replicaOf(client: Identity): WholeCopy | undefined
}

/** What one member has yet to be told of the sessions here, for as long as its link is up. */
export class CopySender {
  /** With whether it is only being refreshed, which is worth no write to disk. */
  readonly due = new Map<Session, boolean>()
  /** By key: replicas whose holder is gone for good. */
  readonly orphans = new Map<string, Identity>()
  /** Run once nothing is due. */
  readonly afterwards = new Set<() => void>()
  private readonly sent = new WeakMap<Session, Omit<Snapshot, 'copy'>>()
  private readonly deltas = new FrontierDeltas()

  constructor(
    readonly peer: Peer,
    private readonly source: CopySource,
  ) {}

  pump(): void {
    const { peer, due, orphans, afterwards } = this
    while (due.size > 0 && peer.writable) this.sendSome()
    if (due.size > 0) return
    for (const action of [...afterwards]) if (afterwards.delete(action)) action()
    for (const [key, client] of orphans) {
      if (!peer.writable) return
      orphans.delete(key)
      const copy = this.source.replicaOf(client)
      if (copy) this.send(copy, false)
    }
  }

  send(copy: SessionCopy, idle: boolean): void {
    this.peer.send({ type: 'copy', idle, copy: withFrontiers(copy, (frontier) => this.deltas.encode(frontier)) })
  }

  /** Sessions that have only acknowledged more share one message. */
  private sendSome(): void {
    const moved: WholeCopy[] = []
    let idle = true
    for (const [session, isRefresh] of this.due) {
      if (!this.peer.writable || moved.length === SESSIONS_PER_MESSAGE) break
      this.due.delete(session)
      const snapshot = this.source.snapshotOf(session)
      if (!snapshot) continue
      const { copy, state, fingerprint } = snapshot
      const { subscriptions: _, ...rest } = copy
      const last = this.sent.get(session)
      this.sent.set(session, { state, fingerprint })
      if (last?.state !== state) this.send(copy, isRefresh)
      else if (fingerprint === undefined || last.fingerprint !== fingerprint) this.send(rest, isRefresh)
      else {
        moved.push(copy)
        idle &&= isRefresh
      }
    }
    const latest = moved.at(-1)
    if (!latest) return
    const sessions = moved.map(
      (copy): SessionProgress => [copy.id, copy.user ?? null, epochOf(copy), this.deltas.encode(copy.acknowledged)],
    )
    this.peer.send({ type: 'copy-progress', holder: latest.holder, takenMs: latest.takenMs, idle, sessions })
  }
}
