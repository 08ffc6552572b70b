import { topicMatches } from '../filters/topic.ts'
import type { Clock } from '../log/clock.ts'
import type { Log } from '../log/log.ts'
import { type Area, type AreaSpec, followed, resolveArea } from '../places/area.ts'
import type { Location } from '../places/location.ts'
import { addressedTo, isPrivate } from './private-topic.ts'
import type { RetainedDebts } from './retained-debts.ts'
import type { Subscriptions } from './subscriptions.ts'
import type { Identity, Surroundings } from './surroundings.ts'

const LOCATION_TOPIC = '$me/location'
const utf8 = new TextEncoder()

/** Keeps a session's `myLoc` subscriptions where their objects are, and tells it on `$me/location`. */
export class Whereabouts {
  /** What the client was last told. */
  told: Location | undefined
  /** The subscriptions to `$me/location`. */
  private readonly listening = new Set<string>()

  constructor(
    private readonly client: Identity,
    private readonly subscriptions: Subscriptions,
    private readonly debts: RetainedDebts,
    private readonly context: { log: Log; clock: Clock; surroundings: Surroundings },
  ) {}

  get following(): boolean {
    return this.subscriptions.moving.size + this.listening.size > 0
  }

  resolve(spec: AreaSpec): Area {
    const { surroundings } = this.context
    const target = followed(spec)
    return resolveArea(spec, surroundings.places(), target && surroundings.locate(this.client, target.object))
  }

  /** Returns whether the subscription is one to `$me/location`. */
  subscribed(text: string, topic: string): boolean {
    const listens = isPrivate(topic) && topicMatches(topic, LOCATION_TOPIC)
    if (listens) this.listening.add(text)
    return listens
  }

  unsubscribed(text: string): void {
    this.listening.delete(text)
  }

  /** Call when anything may have moved. Returns whether the session has changed. */
  refresh(): boolean {
    const { log, surroundings } = this.context
    let changed = false
    for (const subscription of this.subscriptions.moving) {
      const ended = this.subscriptions.move(subscription, this.resolve(subscription.filter.area as AreaSpec))
      if (!ended) continue
      this.debts.add(subscription.filter.text, log.frontier(), ended.filter.area)
      changed = true
    }
    if (this.listening.size === 0) return changed
    const location = surroundings.locate(this.client)
    if (sameLocation(location, this.told)) return changed
    // Coordinates change all the time; only a change of place is worth the disk.
    const newPlace = location?.place !== this.told?.place
    this.tell(newPlace ? 1 : 0)
    return changed || newPlace
  }

  /** Through the log, so that it arrives after what was published at the old place and before the new. */
  tell(qos: 0 | 1): void {
    const { log, clock, surroundings } = this.context
    const location = surroundings.locate(this.client)
    this.told = location
    const body = { place: null, ...location, time: new Date(clock.wallMs()).toISOString() }
    log.append({
      topic: addressedTo(this.client.id, LOCATION_TOPIC),
      payload: utf8.encode(JSON.stringify(body)),
      qos,
      retain: false,
      publisher: '',
      location,
    })
  }
}

function sameLocation(a: Location | undefined, b: Location | undefined): boolean {
  return a?.place === b?.place && a?.lat === b?.lat && a?.lon === b?.lon && a?.x === b?.x && a?.y === b?.y
}
