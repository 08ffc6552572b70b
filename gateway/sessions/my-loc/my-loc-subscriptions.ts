import type { Clock } from '../../base/clock.ts'
import { LazyMap } from '../../base/lazy-collections.ts'
import type { Feed } from '../../feeds/feed.ts'
import type { Feeds } from '../../feeds/feeds.ts'
import type { Filter } from '../../filters/filter.ts'
import type { Frontier } from '../../log/frontier.ts'
import type { Journal } from '../../log/journal.ts'
import type { Area } from '../../places/area.ts'
import { type AreaSpec, byName, followed } from '../../places/area-spec.ts'
import { type Location, sameLocation } from '../../places/location.ts'
import { reachableArea } from '../../places/reachable-area.ts'
import { resolveArea } from '../../places/resolve-area.ts'
import type { Identity } from '../identity.ts'
import type { PastReplays } from '../replay/past-replays.ts'
import type { RetainedReplays } from '../replay/retained-replays.ts'
import type { SessionEnvironment } from '../session-environment.ts'
import type { Subscription, SubscriptionSpan } from '../subscription.ts'
import type { Subscriptions } from '../subscriptions.ts'
import type { LocationUpdates } from './location-updates.ts'
import { MovementPace } from './movement-pace.ts'

export interface Follower extends Identity {
  readonly key: string
  readonly feed: Feed
  readonly subscriptions: Subscriptions
  readonly persistent: boolean
  checkpoint(): void
  wake(): void
}

interface Owed {
  news: LocationUpdates
  past: PastReplays
  retained: RetainedReplays
}

/** Keeps a session's `myLoc` subscriptions where their objects are, and tells it on `$me/location`. */
export class MyLocSubscriptions {
  /** The latest location that the client has been told, or will be. */
  told: Location | undefined
  private readonly paces = new LazyMap<Subscription, MovementPace>()

  constructor(
    private readonly session: Follower,
    private readonly owed: Owed,
    private readonly context: { clock: Clock; journal: Journal; feeds: Feeds; environment: SessionEnvironment },
  ) {}

  /** The objects whose moves matter. `undefined` is the client itself. */
  followed(): Set<string | undefined> {
    const objects = [...this.session.subscriptions.moving].map(
      ({ filter }) => followed(filter.area as AreaSpec)?.object,
    )
    return new Set(this.owed.news.listening ? [...objects, undefined] : objects)
  }

  resolve(spec: AreaSpec): Area {
    const places = this.context.environment.places()
    return resolveArea(byName(spec, places), places, this.locate(spec))
  }

  /** Call when anything that is followed may have moved. Returns whether any span has. */
  refresh(): boolean {
    const { session, owed } = this
    const at = session.feed.present()
    let moved = false
    for (const subscription of session.subscriptions.moving) {
      const ended = session.subscriptions.move(subscription, this.resolve(subscription.filter.area as AreaSpec), at)
      if (ended) this.entered(subscription, ended.filter.area)
      moved ||= ended !== undefined
      this.lookAhead(subscription)
    }
    const location = this.context.environment.locate(session)
    if (owed.news.listening && !samePosition(location, this.told)) {
      // Coordinates change all the time; only a change of place is worth the disk.
      this.tell(location?.place !== this.told?.place ? 1 : 0, moved, at)
    }
    return moved
  }

  /** After a move, a crash must not take back what the client has been told: the disk and the mesh have it first. */
  tell(qos: 0 | 1, moved: boolean, at: Frontier): void {
    const { session } = this
    const { clock, journal, feeds, environment } = this.context
    this.told = environment.locate(session)
    if (qos === 0 && !session.feed.attended) return
    const confirm = this.owed.news.add({ location: this.told, time: clock.wallMs(), qos, at })
    const confirmed = (): void => {
      confirm()
      session.wake()
    }
    if (qos > 0) session.checkpoint()
    if (qos === 0 || !moved || !session.persistent || !session.feed.attended) confirmed()
    else feeds.upstream.whenCopied(() => journal.whenSettled(confirmed))
  }

  /** Asks the other gateways for where the object can be next, so that an ordinary move needs no round trip. */
  lookAhead(subscription: Subscription): void {
    const { clock, feeds, environment } = this.context
    const { area: spec, topic, condition, visible, text } = subscription.filter
    const location = spec && this.locate(spec)
    const pace = this.paces.get(subscription) ?? new MovementPace()
    if (!location || !pace.stepped(location, clock.monotonicMs())) return
    this.paces.set(subscription, pace)
    const { dwellMs, stepM } = pace
    const areaAt = (steps: number): Area => reachableArea(spec, environment.places(), location, steps, stepM)
    feeds.upstream.widen(`${this.session.key} ${text}`, {
      topic,
      condition,
      ...(visible && { visible }),
      dwellMs,
      areaAt,
    })
  }

  /** Of one subscription, or of all. */
  stopLookingAhead(subscriptions: Iterable<Subscription> = this.paces.keys()): void {
    for (const each of subscriptions) {
      if (this.paces.delete(each)) this.context.feeds.upstream.widen(`${this.session.key} ${each.filter.text}`)
    }
  }

  private locate(spec: AreaSpec): Location | undefined {
    const target = followed(spec)
    return target && this.context.environment.locate(this.session, target.object)
  }

  /** The new area's past or retained messages are owed once the other gateways have answered for it. */
  private entered(subscription: Subscription, left: Area | undefined): void {
    const { session, owed } = this
    const { text, past } = subscription.filter
    const span = subscription.spans.at(-1) as SubscriptionSpan
    const ready = past ? owed.past.add(subscription) : owed.retained.addLater(text, span.begins, left)
    const filters: Filter[] = span.filter.area?.type === 'nowhere' ? [] : [span.filter]
    this.context.feeds.upstream.begin(filters, (frontier) => {
      // What came before the answers is the past, and is counted.
      if (past) session.subscriptions.postpone(span, frontier)
      ready()
      session.wake()
    })
  }
}

/** A change of accuracy alone is no news. */
function samePosition(a: Location | undefined, b: Location | undefined): boolean {
  return sameLocation({ ...a, accuracy: 0 }, { ...b, accuracy: 0 })
}
