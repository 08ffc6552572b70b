import type { Frontier } from '../../log/frontier.ts'
import type { SpanRecord, SubscriptionRecord } from '../../sessions/subscription.ts'
import type { SessionCopy } from '../links/messages.ts'
import type { FrontierDelta } from './frontier-deltas.ts'

/** A copy whose frontiers have another form. */
type CopyWith<Form> = Omit<SessionCopy, 'acknowledged' | 'subscriptions'> & {
  acknowledged: Form
  subscriptions?: (Omit<SubscriptionRecord, 'began' | 'spans'> & {
    began: Form
    spans: (Pick<SpanRecord, 'area'> & { begins: Form; ends?: Form | undefined; unpinned?: Form | undefined })[]
  })[]
}

export type PackedCopy = CopyWith<FrontierDelta>

/** A session that has only acknowledged more since its last copy on this link, which was of that epoch. */
export type SessionProgress = [id: string, user: string | null, epoch: number, acknowledged: FrontierDelta]

/** Packs or unpacks a copy. The frontiers are taken in the same order both ways. */
export function withFrontiers<From extends Frontier | FrontierDelta, To>(
  { acknowledged, subscriptions, ...rest }: CopyWith<From>,
  convert: (frontier: From) => To,
): CopyWith<To> {
  const converted = subscriptions?.map(({ began, spans, ...subscription }) => ({
    ...subscription,
    began: convert(began),
    spans: spans.map(({ area, begins, ends, unpinned }) => ({
      ...(area && { area }),
      begins: convert(begins),
      ...(ends && { ends: convert(ends) }),
      ...(unpinned && { unpinned: convert(unpinned) }),
    })),
  }))
  return { ...rest, ...(converted && { subscriptions: converted }), acknowledged: convert(acknowledged) }
}

/** Equal for two copies of a session if the later follows from the earlier, the time between, and `acknowledged`. */
export function fingerprintOf(copy: SessionCopy): string {
  const { acknowledged: _, subscriptions: __, takenMs, leftMs, connectedAgoMs, ...rest } = copy
  const connectedMs = connectedAgoMs === undefined ? undefined : Math.round(takenMs - connectedAgoMs)
  // JSON would write Infinity as null, which is as good.
  return JSON.stringify([rest, Math.round(takenMs + leftMs), connectedMs])
}

/** The copy as it stands that much later. */
export function aged<Copy extends SessionCopy>(copy: Copy, byMs: number): Copy {
  const connectedAgoMs = copy.connectedAgoMs === undefined ? undefined : copy.connectedAgoMs + byMs
  return { ...copy, leftMs: copy.leftMs - byMs, connectedAgoMs }
}
