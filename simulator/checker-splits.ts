import type { Excuse } from './checker-excuses.ts'
import type { Outages, Period } from './checker-outages.ts'
import type { Connection, Story, Subscription } from './checker-stories.ts'

/** A handover may be under way for this long after its CONNECT. */
export const HANDOVER_MS = 1500
/** G4: what a gateway did in this time before it died or was cut off may be known nowhere else. */
export const LAST_MOMENTS_MS = 2000
/** A member's copy of a session has a new subscription within this time. */
const COPY_MS = 1000
/** A mesh keeps its copy of a session that has left it for this long. */
const COPY_LIFE_MS = 70_000

/** A time in which a session may have been in two versions. It begins with the connection that made the second. */
export interface Split extends Period {
  /** The last connection that the gateway which had the session knew all about. */
  left: Connection
  /** When the two gateways lost touch. */
  apartMs: number
  /** When what kept them apart was mended, and so the earliest that the versions can have met. */
  mendedMs: number
}

interface Parties {
  story: Story
  splits: readonly Split[]
  outages: Outages
}

/**
 * From each connection to one gateway while another that had the session was dead or cut off from it, until they were
 * in touch again.
 */
export function splitsOf({ connections }: Story, outages: Outages): Split[] {
  const splits: Split[] = []
  /** Until when each gateway may have a version. */
  const holders = new Map<string, number>()
  const lastAt = new Map<string, Connection>()
  for (const connection of connections) {
    const { gateway, askedMs, acceptedMs, closedMs, closedByGateway } = connection
    const evicted = closedByGateway && !touches(outages.crashes(gateway), askedMs, closedMs)
    const splitBy = ({ fromMs: apartMs, untilMs }: Period, left: Connection): Split => {
      const mendedMs = untilMs - outages.recoveryBetween(left.gateway, gateway)
      return { fromMs: askedMs, untilMs, left, apartMs, mendedMs }
    }
    for (const [holder, heldUntilMs] of holders) {
      if (heldUntilMs < askedMs) continue
      if (holder === gateway) {
        const left = lastAt.get(holder) as Connection
        const joining = outages.beforeJoining(gateway, askedMs)
        if (joining && left.askedMs < joining.fromMs) splits.push(splitBy(joining, left))
        continue
      }
      const apart = spanning(outages.apart(holder, gateway), askedMs, askedMs + HANDOVER_MS)
      const left = lastAt.get(holder) as Connection
      if (apart) splits.push(splitBy(apart, left))
      // A version is let go only once the new owner has it on disk.
      const outage = outages.during(holder, gateway, askedMs, askedMs + HANDOVER_MS)
      const releasedMs = outage ? outage.untilMs + outages.recoveryMs : askedMs + HANDOVER_MS
      // An earlier connection has won the session back.
      if (evicted) {
        holders.set(holder, Number.POSITIVE_INFINITY)
        lastAt.set(holder, connection)
      } else if (Number.isFinite(heldUntilMs))
        holders.set(holder, outage ? Math.max(heldUntilMs, releasedMs) : heldUntilMs)
      // A connection that was never accepted may never have reached its gateway.
      else if (Number.isFinite(acceptedMs)) holders.set(holder, releasedMs)
    }
    holders.set(gateway, Number.POSITIVE_INFINITY)
    lastAt.set(gateway, connection)
  }
  return splits
}

/** The excuse `name`, if there is a split to give it. */
export function bySplit(splits: readonly Split[], name: Excuse): Excuse | undefined {
  return splits.length > 0 ? name : undefined
}

/**
 * The splits that may have kept a subscription from the version that served a connection. A gateway that took the
 * session over blind has it only if a copy of it could have come.
 */
export function splitsHiding(
  { story, splits, outages }: Parties,
  { askedMs, grantedMs, grantedAt }: Subscription,
  connection: Connection,
): Split[] {
  if (askedMs >= connection.askedMs) return []
  const since = story.connections.filter((each) => each.askedMs > askedMs && each.askedMs <= connection.askedMs)
  const copied = ({ gateway }: Connection): boolean =>
    outages.inOneMesh(grantedAt, gateway) && !outages.during(grantedAt, gateway, askedMs, grantedMs + COPY_MS)
  const isSafe = Number.isFinite(grantedMs) && !touches(splits, askedMs, grantedMs) && since.every(copied)
  return isSafe ? [] : touching(splits, askedMs, connection.acceptedMs)
}

/** Whether a mesh that the session had left before that connection may still have had a copy, which nothing refreshes. */
export function hasLeftCopy({ story, outages }: Parties, on: Connection, { apartMs }: Split): boolean {
  return story.connections.some(
    ({ gateway, askedMs }, index, all) =>
      askedMs < on.askedMs &&
      !outages.inOneMesh(gateway, on.gateway) &&
      (all[index + 1] as Connection).askedMs + COPY_LIFE_MS > apartMs,
  )
}

export function touching<Kind extends Period>(periods: readonly Kind[], fromMs: number, untilMs: number): Kind[] {
  return periods.filter((period) => period.fromMs <= untilMs && period.untilMs >= fromMs)
}

export function touches(periods: readonly Period[], fromMs: number, untilMs: number): boolean {
  return periods.some((period) => period.fromMs <= untilMs && period.untilMs >= fromMs)
}

function spanning(periods: readonly Period[], fromMs: number, untilMs: number): Period | undefined {
  const all = touching(periods, fromMs, untilMs)
  if (all.length === 0) return undefined
  return { fromMs: Math.min(...all.map((each) => each.fromMs)), untilMs: Math.max(...all.map((each) => each.untilMs)) }
}
