import assert from 'node:assert'
import type { Identity } from '../../sessions/identity.ts'
import type { Session } from '../../sessions/session.ts'
import type { Sessions } from '../../sessions/sessions.ts'
import type { Network } from '../links/network.ts'
import type { StartupWait } from '../links/startup-wait.ts'
import type { OverlayPorts } from '../ports.ts'
import type { SubscribeBarrier } from '../routing/subscribe-barrier.ts'
import type { Offer } from './claim.ts'
import type { Directory } from './directory.ts'
import { prepareOffer, settleInbound } from './offers.ts'
import type { OwnerLookups } from './owner-lookups.ts'
import { isWiped } from './ownership.ts'

const OFFER_AGAIN_MS = 5000
const EAGER_TRIES = 24

type Ports = Pick<OverlayPorts, 'log' | 'clock'>

/** The giving side of a handover: retired versions are offered to whoever owns the session, until it releases them. */
export class RetiredSessions {
  private readonly offered = new WeakMap<Session, { to: string; atMs: number; tries: number }>()

  constructor(
    private readonly ports: Ports,
    private readonly network: Network,
    private readonly directory: Directory,
    private readonly sessions: Sessions,
    private readonly barrier: SubscribeBarrier,
    private readonly startup: StartupWait,
    private readonly lookups: OwnerLookups,
  ) {}

  get(client: Identity, key: string): Session | undefined {
    const session = this.sessions.retired.get(key)
    return session?.id === client.id && session.user === client.user ? session : undefined
  }

  of({ id, user }: Identity): Session[] {
    return [...this.sessions.retired.values()].filter((session) => session.id === id && session.user === user)
  }

  dropWiped(client: Identity): void {
    const ownership = this.directory.of(client)
    for (const session of this.of(client))
      if (isWiped(session.vectors, ownership)) this.sessions.release(session, 'a clean start has ended it')
  }

  /** Makes the versions that are here ready to be taken at once. */
  settleNow(client: Identity): void {
    for (const session of this.of(client)) {
      this.barrier.beginNow(session)
      session.unsaved.stopWaiting()
    }
  }

  /** Offers every version of the client's session to `owner`, and then calls back. */
  offerAll(client: Identity, owner: string, done: () => void): void {
    const next = ([session, ...rest]: Session[]): void => {
      if (session) this.offer(session, owner, () => next(rest))
      else done()
    }
    next(this.of(client))
  }

  /** Offers again what has not been released, in case a unicast was lost. `moved` are origins with a new route. */
  offerOverdue(moved?: ReadonlySet<string>): void {
    const nowMs = this.ports.clock.monotonicMs()
    for (const session of this.sessions.retired.values()) {
      const { owner, ended, isAbroad } = this.directory.of(session) ?? {}
      // Nobody is left to take it, so it waits for its client as any session does.
      if (ended && nowMs - (session.awaySinceMs ?? nowMs) >= session.expiryMs)
        this.sessions.release(session, 'it has expired')
      if (owner === undefined) continue
      const last = this.offered.get(session)
      const isElsewhere = ended || isAbroad
      const pauseMs = isElsewhere ? pauseAbroadMs(last?.tries ?? 0) : OFFER_AGAIN_MS
      if (last?.to === owner && nowMs - last.atMs < pauseMs && !moved?.has(owner)) continue
      // Nobody tells this tree where the session has gone from another site.
      if (isElsewhere && last && this.lookups.refresh(session)) this.noteTry(session, owner)
      if (!ended && this.network.reachesHolder(owner)) this.offer(session, owner, () => {})
      else if (ended && !last) this.noteTry(session, owner)
    }
  }

  private noteTry(session: Session, to: string): void {
    const last = this.offered.get(session)
    this.offered.set(session, { to, atMs: this.ports.clock.monotonicMs(), tries: last?.to === to ? last.tries + 1 : 0 })
  }

  private offer(session: Session, to: string, done: () => void): void {
    const { ports } = this
    this.noteTry(session, to)
    // Should the client come back, what goes on from this version must not owe its backlog a second time.
    if (!this.network.isInTree(to)) session.transferBacklog.absorb({ owed: [], taken: [session.key], had: [] })
    const send = ({ version, entries }: Offer): void => {
      if (this.sessions.retired.has(session.key)) {
        assert(!session.connection, 'a version that is offered must have no connection')
        const client = { id: session.id, user: session.user }
        session.stage.moveTo('offered', `to ${to}`)
        this.network.send(to, {
          type: 'offer',
          client,
          ownership: this.directory.aged(client),
          version,
          entries: [...entries],
        })
      }
      done()
    }
    // The new owner takes a version in only once, so what a restart has lost must be back in it first.
    this.startup.whenRecovered(() =>
      this.barrier.whenBegun(session, () => settleInbound(session, ports, () => prepareOffer(session, ports, send))),
    )
  }
}

/** At first the session may just have moved on from that site. Later the site may be away for days. */
function pauseAbroadMs(tries: number): number {
  if (tries === 0) return OFFER_AGAIN_MS / 5
  return tries > EAGER_TRIES ? 12 * OFFER_AGAIN_MS : OFFER_AGAIN_MS
}
