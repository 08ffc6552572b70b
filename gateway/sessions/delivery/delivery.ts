import { appended } from '../../base/appended.ts'
import { hashText } from '../../base/text-hash.ts'
import { detached, type Entry } from '../../log/entry.ts'
import type { Qos } from '../../log/publication.ts'
import type { Subscription } from '../subscription.ts'
import type { Insertion } from './insertion.ts'

const SHARED = '-shared'

/** One entry on its way to one client, on one prefix. */
export interface Delivery {
  readonly origin: string
  readonly seq: number
  readonly size: number
  readonly prefix: string
  /** The `$share` filter that it came by, if any. */
  readonly share: string | undefined
  qos: Qos
  retain: boolean
  identifiers: number[] | undefined
  /** 0 until it has one. */
  packetId: number
  /** `released`: the client has sent PUBREC and is owed PUBREL. */
  state: 'new' | 'sent' | 'released'
  /** A retained or past message or a notice, which the log need not hold. */
  inline: Entry | undefined
  /** It came from the feed, and is `inline` only because a child has handed it over. */
  logged?: boolean | undefined
  hold?: Hold | undefined
  /** The name of the transaction that waits for its acknowledgement. */
  receipt?: string | undefined
}

/** What a delivery on `$hold` has besides. */
export interface Hold {
  /** Of the entry and the subscription, the same at every gateway. */
  readonly name: string
  readonly durationMs: number
  /** Once it has been sent: of its topic and payload, and the wall time at which it comes again. */
  readonly digest?: string | undefined
  readonly dueMs?: number | undefined
  readonly isAcknowledged?: true | undefined
  readonly isConsumed?: true | undefined
}

/** One delivery for each distinct prefix or `$share` group among the subscriptions, at the highest QoS. */
export function deliveriesOf(
  entry: Entry,
  subscriptions: readonly Subscription[],
  clientId: string,
  source: 'log' | Insertion['source'],
): Delivery[] {
  let deliveries: Delivery[] | undefined
  for (const { filter, options } of subscriptions) {
    if (options.noLocal && entry.publisher === clientId) continue
    const share = filter.share && filter.text
    let delivery = deliveries && findAlike(deliveries, filter.prefix, share)
    if (!delivery) {
      delivery = newDelivery(entry, filter.prefix, share)
      delivery.retain = source === 'retained'
      if (source !== 'log') delivery.inline = entry
      if (entry.extras?.tx?.awaited?.includes(clientId)) delivery.receipt = entry.extras.tx.name
      if (filter.holdMs) {
        const holder = share ? `${hashText(share)}${SHARED}` : hashText(`${clientId} ${filter.prefix}`)
        delivery.hold = { name: `${entry.seq} ${entry.origin} ${holder}`, durationMs: filter.holdMs }
        delivery.qos = 1
        // The log does not keep it.
        if (entry.qos === 0) delivery.inline = detached(entry)
      }
      deliveries = appended(deliveries, delivery)
    }
    delivery.qos = Math.max(delivery.qos, Math.min(options.qos, entry.qos)) as Qos
    if (options.retainAsPublished && entry.retain) delivery.retain = true
    if (options.identifier) delivery.identifiers = [...(delivery.identifiers ?? []), options.identifier]
  }
  return deliveries ?? []
}

/** At QoS 0, from the log. */
export function newDelivery({ origin, seq, payload }: Entry, prefix: string, share: string | undefined): Delivery {
  return {
    origin,
    seq,
    size: payload.length,
    prefix,
    share,
    qos: 0,
    retain: false,
    identifiers: undefined,
    packetId: 0,
    state: 'new',
    inline: undefined,
  }
}

/** Whether a hold of that name is a `$share` group's. */
export function isSharedHold(name: string): boolean {
  return name.endsWith(SHARED)
}

function findAlike(deliveries: readonly Delivery[], prefix: string, share: string | undefined): Delivery | undefined {
  return deliveries.find((each) => each.prefix === prefix && each.share === share)
}
