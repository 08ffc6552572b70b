import type { Cancel, Clock } from '../../base/clock.ts'
import { type Frontier, isWithin, joined } from '../../log/frontier.ts'
import type { Identity } from '../../sessions/identity.ts'
import type { Network } from '../links/network.ts'
import { clientKey, type Directory } from '../roaming/directory.ts'
import { isWiped, type Ownership, olderBy, outranks, turnOf } from '../roaming/ownership.ts'
import type { Calls, Cluster } from './cluster.ts'
import type { BackboneTerms } from './terms.ts'

/** A record lapses after some weeks, so one that is in use is written again. */
const RENEW_MS = 7 * 86_400_000
const ROUND_MS = 86_400_000
const ROUND_CALLS = 8
const RETRY_MS = 1000
/** A site that was out of reach goes through its records when it is back, so these are for a notice that was lost. */
const TELL_AGAIN_MS = [1000, 2000, 4000, 10_000, 60_000]
/** What has been read is written over without reading it again for this long. */
const REMEMBERED_MS = 5000
export const MAX_UNTOLD = 16

type Found = Calls['lookUp'][1]

interface Parts {
  clock: Clock
  network: Network
  directory: Directory
  terms: BackboneTerms
}

/** Sends a record to another site's gateway. `done` gets whether that site has it. */
export type Tell = (to: string, ownership: Ownership, done: (isTold: boolean) => void) => void

/** One client's record, while it is being worked on and for a moment after. */
interface Work {
  readonly client: Identity
  found: Found | undefined
  isRunning: boolean
  /** The latest record that each former owner's site has been told of from here. */
  readonly told: Map<string, Ownership>
  readonly telling: Set<string>
  tries: number
  waiters: (() => void)[]
  cancel: Cancel | undefined
}

/**
 * Keeps the tree's directory and the cluster's bucket in step, at the carrier. The two merge as any two gateways'
 * directories do. Only the bucket tells nobody of a change, so whoever replaces an owner there tells that owner.
 */
export class DirectorySync {
  private readonly work = new Map<string, Work>()
  private cancelRound: Cancel | undefined
  private isStopped = false
  private quickestTripMs: number | undefined

  constructor(
    private readonly parts: Parts,
    private readonly cluster: Pick<Cluster, 'call'>,
    private readonly tell: Tell,
  ) {
    parts.directory.events.on('changed', this.changed)
    this.reviewAll()
  }

  stop(): void {
    this.isStopped = true
    this.parts.directory.events.off('changed', this.changed)
    this.cancelRound?.()
    for (const { cancel } of this.work.values()) cancel?.()
  }

  /** The least time that word takes to or from the cluster. A connection is that much older when word of it arrives. */
  get oneWayMs(): number {
    return (this.quickestTripMs ?? 0) / 2
  }

  /** Clients may have been at other sites while this one was out of reach. */
  reviewAll(): void {
    const { directory, terms, clock } = this.parts
    const due = directory.all().filter((ownership) => !ownership.isAbroad && terms.roams(ownership))
    const next = (): void => {
      const ownership = due.pop()
      if (ownership && !this.isStopped) this.push(ownership, () => clock.soon(next))
    }
    for (let call = 0; call < ROUND_CALLS; call++) next()
    this.cancelRound?.()
    this.cancelRound = clock.after(ROUND_MS, () => this.reviewAll())
  }

  /** Brings the bucket's record into the directory. */
  pull({ id, user }: Identity, done: () => void): void {
    const client = { id, user }
    this.lookUp(client, (found) => {
      if (this.isStopped) return
      const work = this.workOn(client)
      if (found) this.take(work, found)
      // A retry may be due, and must not be put off.
      if (!work.isRunning && !work.cancel) this.rest(work)
      done()
    })
  }

  /** Calls back once the changes so far are in the bucket, or have failed to get there. */
  whenWritten(done: () => void): void {
    const running = [...this.work.values()].filter(({ isRunning }) => isRunning)
    let left = running.length
    if (left === 0) done()
    for (const { waiters } of running) waiters.push(() => --left === 0 && done())
  }

  noteTold(origin: string, ownership: Ownership): void {
    const work = this.workOn(ownership)
    const before = work.told.get(origin)
    if (!before || outranks(ownership, before)) work.told.set(origin, ownership)
    if (!work.isRunning) this.push(ownership)
  }

  /** Another site's record as this one keeps it. */
  admitted(heard: Ownership): Ownership {
    const { directory, network } = this.parts
    const held = directory.of(heard)
    // Its holder would outbid an ending that did not know of it, had it heard of that.
    const isOutlived = held?.ended && !heard.ended && !isWiped(heard, held) && outranks(held, heard)
    return {
      ...olderBy(heard, this.oneWayMs),
      turn: isOutlived ? turnOf(held) + 1 : heard.turn,
      isAbroad: network.isInTree(heard.owner) ? undefined : true,
    }
  }

  private readonly changed = (ownership: Ownership): void => {
    if (!ownership.isAbroad && this.parts.terms.roams(ownership)) this.push(ownership)
  }

  private push(client: Identity, done?: () => void): void {
    const work = this.workOn(client)
    if (done) work.waiters.push(done)
    if (work.isRunning) return
    work.isRunning = true
    work.cancel?.()
    // A claim that has changed the record is about to be sent, and spares a notice.
    this.parts.clock.soon(() => this.step(work))
  }

  private lookUp(client: Identity, done: (found: Found | undefined) => void): void {
    const { clock } = this.parts
    const askedMs = clock.monotonicMs()
    this.cluster.call('lookUp', { client }, (found) => {
      const tripMs = clock.monotonicMs() - askedMs
      if (found) this.quickestTripMs = Math.min(tripMs, this.quickestTripMs ?? tripMs)
      done(found)
    })
  }

  private workOn({ id, user }: Identity): Work {
    const client = { id, user }
    const work = this.work.get(clientKey(client)) ?? {
      client,
      found: undefined,
      isRunning: false,
      told: new Map(),
      telling: new Set(),
      tries: 0,
      waiters: [],
      cancel: undefined,
    }
    this.work.set(clientKey(client), work)
    return work
  }

  private take(work: Work, found: Found): void {
    if (found.revision >= (work.found?.revision ?? 0)) work.found = found
    const ownership = found.record?.ownership
    // This site's own sessions from before it kept turns are in its directory already.
    if (!ownership || (ownership.turn === 0 && this.parts.network.isInTree(ownership.owner))) return
    this.parts.directory.hear(this.admitted(olderBy(ownership, Math.max(0, found.ageMs))))
  }

  private step(work: Work): void {
    const { client, found } = work
    if (this.isStopped) return
    if (!found) {
      this.lookUp(client, (answer) => {
        if (answer && !this.isStopped) this.take(work, answer)
        if (answer) this.step(work)
        else this.finish(work, RETRY_MS)
      })
      return
    }
    const ownership = this.parts.directory.aged(client)
    const untold = ownership ? this.untoldOf(work, found, ownership) : {}
    if (!ownership || !isBehind(found, ownership, untold)) {
      this.finish(work)
      if (ownership) for (const origin of Object.keys(untold)) this.tellOf(work, origin, ownership)
      return
    }
    const record = { ownership: olderBy(ownership, this.oneWayMs), untold }
    this.cluster.call('list', { client, revision: found.revision, record }, (answer) => {
      work.found = answer === undefined || answer === 'outdated' ? undefined : { ...answer, record, ageMs: 0 }
      if (answer) this.step(work)
      else this.finish(work, RETRY_MS)
    })
  }

  /** The other sites' gateways that may still take themselves for the owner, each with its turn. */
  private untoldOf({ told }: Work, { record }: Found, ownership: Ownership): Frontier {
    const former = record && !record.ownership.ended ? { [record.ownership.owner]: turnOf(record.ownership) } : {}
    const untold = Object.entries(joined(record?.untold ?? {}, former)).filter(
      ([origin, turn]) =>
        origin !== ownership.owner &&
        !this.parts.network.isInTree(origin) &&
        !displaces(told.get(origin), origin, turn),
    )
    return Object.fromEntries(untold.slice(-MAX_UNTOLD))
  }

  private tellOf(work: Work, origin: string, ownership: Ownership): void {
    if (work.telling.has(origin)) return
    work.telling.add(origin)
    this.tell(origin, ownership, (isTold) => {
      work.telling.delete(origin)
      if (this.isStopped) return
      if (isTold) this.noteTold(origin, ownership)
      else if (!work.isRunning) this.rest(work, TELL_AGAIN_MS[work.tries++])
    })
  }

  private finish(work: Work, retryMs?: number): void {
    work.isRunning = false
    this.rest(work, retryMs)
    for (const waiter of work.waiters.splice(0)) waiter()
  }

  private rest(work: Work, retryMs?: number): void {
    if (this.isStopped) return
    work.cancel?.()
    work.cancel = this.parts.clock.after(retryMs ?? REMEMBERED_MS, () => {
      work.found = undefined
      if (retryMs !== undefined) this.push(work.client)
      else if (work.telling.size === 0) this.work.delete(clientKey(work.client))
    })
  }
}

/** Whether a gateway that has heard of the record no longer takes itself for the owner at that turn. */
function displaces(heard: Ownership | undefined, origin: string, turn: number): boolean {
  return heard !== undefined && heard.owner !== origin && outranks(heard, { ...heard, owner: origin, turn })
}

function isBehind({ record, ageMs }: Found, ownership: Ownership, untold: Frontier): boolean {
  if (!record) return !ownership.ended
  const isUntoldSame = Object.keys(untold).join() === Object.keys(record.untold).join()
  const isStale = ageMs > RENEW_MS && !ownership.ended
  return (
    outranks(ownership, record.ownership) ||
    !isWithin(ownership.wiped, record.ownership.wiped) ||
    !isUntoldSame ||
    isStale
  )
}
