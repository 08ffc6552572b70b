import { type Case, describe } from './checker-case.ts'
import type { Excuse } from './checker-excuses.ts'
import { hasRaced } from './checker-races.ts'
import { bySplit, type Split, touches, touching } from './checker-splits.ts'
import { type Connection, NEVER } from './checker-stories.ts'

/** For a client that has been at another site. */
const CROSSING_CONNACK_MS = 5010

export function checkConnections(subject: Case): void {
  const { story, outages, evidence, timing, report, excuse } = subject
  /** The accepted connections of the session that the client has. */
  let held: Connection[] = []
  for (const connection of story.connections) {
    const { gateway, cleanStart, persistent, askedMs, acceptedMs, closedMs, present } = connection
    const waitedMs = Math.min(acceptedMs, closedMs, evidence.endMs) - askedMs
    const crossing = story.connections.some(
      (other) => other.askedMs < askedMs && outages.atTwoSites(other.gateway, gateway),
    )
    if (waitedMs > (crossing ? CROSSING_CONNACK_MS : timing.connackMs)) {
      report('G2 slow CONNACK', askedMs, `waited ${waitedMs.toFixed(0)} ms at ${gateway}`)
    }
    if (cleanStart) held = []
    if (acceptedMs === NEVER) continue
    if (cleanStart && present) report('unwanted', acceptedMs, `started clean at ${gateway} and found a session`)
    if (!present && held.length > 0) {
      const name = whyAbsent(subject, held, connection)
      if (name) excuse(name)
      else report('G2 session absent', acceptedMs, `found no session at ${gateway}`)
    }
    held = persistent ? [...(present ? held : []), connection] : []
  }
}

function whyAbsent({ outages, splits }: Case, held: readonly Connection[], on: Connection): Excuse | undefined {
  const unsaved = held.every(({ gateway, acceptedMs }) => outages.diedAlone(gateway, acceptedMs))
  // Every member has a replica of the sessions of one that was destroyed.
  const hasReplica = ({ left }: Split): boolean =>
    outages.wasDestroyed(left.gateway, left.acceptedMs, on.askedMs) &&
    outages.inOneMesh(left.gateway, on.gateway) &&
    !outages.beforeJoining(on.gateway, on.askedMs) &&
    left === held.at(-1)
  const open = touching(splits, on.askedMs, on.acceptedMs)
  const split = bySplit(open.some(hasReplica) ? [] : open, 'no session: holder out of reach')
  return split ?? (unsaved ? 'unsaved: died with no member in reach' : undefined)
}

export function checkSettled({ story, evidence: { sessions, endMs }, report }: Case): void {
  const last = story.connections.at(-1)
  if (!last?.persistent) return
  const held = sessions.filter(({ client }) => client === story.client)
  const places = held.map(({ gateway, retired }) => (retired ? `${gateway} (retired)` : gateway)).join(', ')
  if (last.acceptedMs === NEVER || last.closedMs !== NEVER) report('unsettled', endMs, 'is not connected at the end')
  else if (places !== last.gateway) report('unsettled', endMs, `is at ${last.gateway}, and its session at [${places}]`)
}

/** A gateway closes a client's newest connection only if it dies, or takes an earlier one elsewhere for the later. */
export function checkEvictions({ story: { connections }, outages, splits, timing, report, excuse }: Case): void {
  for (const [
    index,
    { gateway, cleanStart, askedMs, acceptedMs, closedMs, closedByGateway },
  ] of connections.entries()) {
    if (!closedByGateway || touches(outages.crashes(gateway), askedMs, closedMs)) continue
    // A clean start is refused when in doubt, and the ages that it goes by come with the session.
    const raced = hasRaced(connections.slice(0, index + 1), outages, timing, cleanStart && acceptedMs === NEVER)
    const met = bySplit(touching(splits, askedMs, closedMs), 'eviction: two versions met')
    const name = raced ? 'eviction: connections raced' : met
    if (name) excuse(name)
    else report('G2 evicted', closedMs, `was disconnected by ${gateway}`)
  }
}

/** G5: a working gateway answers its own clients, whatever has become of the others. */
export function checkAnswers({ story, messages, outages, evidence, timing, report }: Case): void {
  const ignored = ({ gateway, closedMs }: Connection, askedMs: number, answeredMs: number): boolean =>
    Math.min(answeredMs, closedMs, evidence.endMs) > askedMs + timing.patienceMs &&
    !outages.during(gateway, gateway, askedMs, askedMs + timing.patienceMs)
  for (const message of messages.values()) {
    if (message.publisher !== story || message.qos === 0) continue
    if (
      message.sentOn.some((on) => ignored(on, Math.max(message.publishedMs, on.acceptedMs), message.acknowledgedMs))
    ) {
      report('G5 unanswered', message.publishedMs, `was not acknowledged for ${describe(message)}`)
    }
  }
  for (const on of story.connections) {
    // They are answered one at a time.
    let turnMs = 0
    for (const { filter, askedMs, grantedMs } of story.subscriptions) {
      if (askedMs < on.acceptedMs || askedMs > on.closedMs) continue
      turnMs = Math.max(turnMs, askedMs)
      if (ignored(on, turnMs, grantedMs))
        report('G5 unanswered', turnMs, `got no SUBACK for ${filter} at ${on.gateway}`)
      turnMs = grantedMs
    }
  }
}
