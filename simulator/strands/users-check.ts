import type { User } from '../../gateway/site/users/user.ts'
import { SIMULATED_TIMING } from '../checker-case.ts'
import { hasRaced } from '../checker-races.ts'
import { describe, NEVER, type Observed, SPREAD_MS, type Write } from './observed.ts'

export const USER = 'users-ann'
export const USER_CLIENT = 'users-phone'
/** It is anonymous, and reads everything. */
export const USER_WATCHER = 'users-watcher'
/** The way from a gateway to its client and back, and a sync. */
const SLACK_MS = 100

export interface UserEdit extends Write {
  /** Absent for a removal. */
  user: User | undefined
}

const lists = (filters: readonly string[], topic: string): boolean =>
  filters.some((filter) => filter === topic || (filter.endsWith('/#') && topic.startsWith(filter.slice(0, -1))))

function mayRead({ user }: UserEdit, topic: string): boolean {
  return user !== undefined && (user.read ? lists(user.read, topic) : user.role !== 'sensor')
}

function mayWrite({ user }: UserEdit, topic: string): boolean {
  if (!user || (topic.startsWith('waypost/') && user.role !== 'admin')) return false
  return !user.write || lists(user.write, topic)
}

function isSameLogin(a: User, b: User): boolean {
  return a.incarnation === b.incarnation && a.passwordHash === b.passwordHash
}

/** Judges the user's client by each version of the user that its gateway may have had at the time. */
export function checkUser(observed: Observed, edits: readonly UserEdit[], members: readonly string[]): void {
  const versionsAt = (gateway: string, fromMs: number, untilMs: number): UserEdit[] =>
    edits.filter(
      (edit) =>
        edit.startMs <= untilMs &&
        !edits.some((later) => observed.replaces(later, edit) && observed.mustKnow(gateway, later, fromMs)),
    )
  checkConnections(observed, versionsAt)
  checkReads(observed, versionsAt, edits, members)
  checkWrites(observed, versionsAt)
}

type VersionsAt = (gateway: string, fromMs: number, untilMs: number) => UserEdit[]

function checkConnections(observed: Observed, versionsAt: VersionsAt): void {
  const connections = observed.connections(USER_CLIENT)
  for (const [index, { gateway, askedMs, acceptedMs, closedMs, closedBy }] of connections.entries()) {
    const lastMs = Math.min(closedMs, observed.evidence.endMs)
    if (acceptedMs === NEVER) {
      const users = versionsAt(gateway, askedMs, lastMs).map(({ user }) => user)
      const isUser = users.every((a) => a && users.every((b) => b && isSameLogin(a, b)))
      const wasRefused = closedBy === 'gateway' && !observed.wentDown(gateway, askedMs, closedMs)
      // Of two connections that race, or lie on two sides of a split, the earlier may win.
      // A replacement has no users until it has linked.
      if (wasRefused && isUser && !observed.outages.beforeJoining(gateway, askedMs))
        observed.report('user refused', closedMs, `${gateway} refused ${USER}`, [
          hasRaced(connections.slice(0, index + 1), observed.outages, SIMULATED_TIMING) &&
            'eviction: connections raced',
          observed.ifSplit('login: session split', USER_CLIENT, askedMs, closedMs),
        ])
      continue
    }
    // A removal or a new password closes the connection.
    const atLogin = versionsAt(gateway, askedMs, acceptedMs).flatMap(({ user }) => user ?? [])
    const atEnd = versionsAt(gateway, lastMs - SLACK_MS, lastMs).flatMap(({ user }) => user ?? [])
    if (!atLogin.some((a) => atEnd.some((b) => isSameLogin(a, b)))) {
      observed.report(
        'user not shut out',
        lastMs,
        `the connection to ${gateway} at ${askedMs.toFixed(1)} outlasted its user or password`,
      )
    }
  }
}

function checkReads(
  observed: Observed,
  versionsAt: VersionsAt,
  edits: readonly UserEdit[],
  members: readonly string[],
): void {
  const deliveries = observed.deliveries(USER_CLIENT)
  for (const { gateway, topic, payload, atMs } of deliveries) {
    const readers = versionsAt(gateway, atMs - SLACK_MS, atMs).filter((edit) => mayRead(edit, topic))
    if (readers.length === 0) observed.report('user read', atMs, `${USER} got "${payload}" on ${topic} at ${gateway}`)
    // The client subscribes once, as the first user of that name. Its session ends with that user.
    else if (!readers.some(({ user }) => user?.incarnation === edits[0]?.user?.incarnation)) {
      observed.report(
        'user inherited',
        atMs,
        `a new ${USER} got "${payload}" at ${gateway} by the removed one's subscription`,
      )
    }
  }
  for (const message of observed.messages('users-sender')) {
    if (!message.confirmed || deliveries.some(({ payload }) => payload === message.payload)) continue
    // Reading is judged at delivery, which is due once the client has been connected within reach for a moment.
    const dueMs = Math.min(
      ...observed.connections(USER_CLIENT).map(({ gateway, acceptedMs, closedMs }) => {
        const splitEndsMs = observed
          .splits(USER_CLIENT)
          .filter(({ fromMs }) => fromMs <= closedMs)
          .map(({ untilMs }) => untilMs)
        const heardMs =
          observed.heardBy(message.gateway, gateway, Math.max(message.endMs, acceptedMs, ...splitEndsMs)) + SPREAD_MS
        return heardMs < closedMs && observed.inTouch(gateway, gateway, heardMs - SPREAD_MS, heardMs) ? heardMs : NEVER
      }),
    )
    const hasEnded = edits.some(
      ({ user, startMs }) => startMs <= dueMs && user?.incarnation !== edits[0]?.user?.incarnation,
    )
    const isAllowed = members.every((gateway) =>
      versionsAt(gateway, message.startMs, dueMs).every((edit) => mayRead(edit, message.topic)),
    )
    if (isAllowed && !hasEnded) {
      observed.report('user denied', message.endMs, `${USER} never got ${describe(message)}, which it may read`, [
        observed.ifToldOfLoss(USER_CLIENT, message.startMs),
      ])
    }
  }
}

function checkWrites(observed: Observed, versionsAt: VersionsAt): void {
  const sendings = observed.messages(USER_CLIENT)
  for (const message of sendings) {
    const verdicts = sendings
      .filter(({ payload }) => payload === message.payload)
      .flatMap(({ gateway, startMs }) => versionsAt(gateway, startMs, startMs + SLACK_MS))
      .map((edit) => mayWrite(edit, message.topic))
    const arrival = observed.deliveries(USER_WATCHER).find(({ payload }) => payload === message.payload)
    if (arrival && !verdicts.includes(true))
      observed.report('user wrote', arrival.atMs, `${describe(message)} was let in`)
    if (!arrival && message.confirmed && !verdicts.includes(false)) {
      observed.report('user denied', message.endMs, `${describe(message)} never came, though ${USER} may publish it`, [
        observed.ifToldOfLoss(USER_WATCHER, message.startMs),
      ])
    }
  }
}
