import type { Cancel } from '../log/clock.ts'
import { seqAt } from '../log/frontier.ts'
import type { Feed } from '../sessions/feed.ts'
import { Session } from '../sessions/session.ts'
import type { FetchedPage, Wanted } from '../sessions/upstream.ts'
import type { LinkWatcher, Network } from './network.ts'

const TIMEOUT_MS = 20_000
const RETRY_REFUSED_MS = 5000
/** After a page with this many entries, the next waits for the disk. */
const MANY_ENTRIES = 64

interface Request {
  to: string
  finish(page?: FetchedPage): void
}

/** Chooses whom to ask for entries that a feed lacks: first a gateway that held its backlog, then their origin. */
export class CatchUpRequests implements LinkWatcher {
  private readonly pending = new Map<string, Request>()
  /** Who could not help each feed with which origin, for a while. */
  private refusals = new WeakMap<Feed, Set<string>>()
  private cancelRetry: Cancel | undefined

  constructor(private readonly network: Network) {
    network.on('page', ({ id, page, entries }) => this.pending.get(id)?.finish(page && { ...page, entries }))
  }

  fetch(feed: Feed, wanted: Wanted, done: (page?: FetchedPage) => void): boolean {
    const { network } = this
    const { origin, after } = wanted
    const untried = (key = ''): boolean => !this.refusals.get(feed)?.has(`${origin} ${key}`)
    const source = feed.sources.find(
      ({ holder, key, through }) => seqAt(through, origin) > after && network.reaches(holder) && untried(key),
    )
    if (source) {
      const through = Math.min(wanted.through, seqAt(source.through, origin))
      this.request(feed, source.holder, source.key, { ...wanted, through }, done)
      return true
    }
    // Of an origin that is gone, what this gateway has is all there is.
    const here = network.isOwn(origin) || network.routes.get(origin)?.gone === true
    if (!Number.isFinite(wanted.through) || !untried() || !(here || network.peerFor(origin)?.up)) return false
    this.request(feed, here ? network.parts.log.origin : origin, undefined, wanted, done)
    return true
  }

  routesChanged(origins: ReadonlySet<string>): void {
    for (const request of [...this.pending.values()]) if (origins.has(request.to)) request.finish()
    this.refusals = new WeakMap()
  }

  private request(
    feed: Feed,
    to: string,
    key: string | undefined,
    wanted: Wanted,
    done: (page?: FetchedPage) => void,
  ): void {
    const { log, clock, journal } = this.network.parts
    const id = log.uniqueName()
    const finish = (page?: FetchedPage): void => {
      cancel()
      this.pending.delete(id)
      if (!page || !(page.through > wanted.after)) {
        this.refuse(feed, `${wanted.origin} ${key ?? ''}`)
        done()
        return
      }
      const through = Math.min(page.through, wanted.through)
      const entries = page.entries.filter(
        ({ origin, seq }) => origin === wanted.origin && seq > wanted.after && seq <= through,
      )
      this.network.learnOrigins(entries)
      const heavy = entries.length >= MANY_ENTRIES || entries.some(({ payload }) => payload.length > 4096)
      if (heavy) journal.whenDurable(() => done({ entries, through, gap: page.gap }))
      else done({ entries, through, gap: page.gap })
    }
    const cancel = clock.after(TIMEOUT_MS, finish)
    this.pending.set(id, { to, finish })
    const client = feed.reader instanceof Session ? { id: feed.reader.id, user: feed.reader.user } : undefined
    this.network.send(to, { type: 'fetch', id, client, key, wanted })
  }

  private refuse(feed: Feed, what: string): void {
    const { clock, feeds } = this.network.parts
    this.refusals.set(feed, (this.refusals.get(feed) ?? new Set()).add(what))
    this.cancelRetry ??= clock.after(RETRY_REFUSED_MS, () => {
      this.cancelRetry = undefined
      this.refusals = new WeakMap()
      feeds.catchUp.retryAll()
    })
  }
}
