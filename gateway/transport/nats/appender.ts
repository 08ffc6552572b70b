import { randomBytes } from 'node:crypto'
import { JetStreamApiError, type JetStreamManager, type PubAck, type StreamConfig } from '@nats-io/jetstream'
import type { Entry } from '../../log/entry.ts'
import type { Calls } from '../../overlay/backbone/cluster.ts'
import { encodePost } from './bodies.ts'
import { BARRIER_SUBJECT, channelSubject, subjectsOfOrigin } from './channels.ts'
import { isTooLarge, RETAINED_STREAM, STREAM } from './resources.ts'
import { digest, retainedSubject } from './subjects.ts'

const WRONG_LAST_MESSAGE_ID = 10070
const MESSAGE_ID_IN_PROCESS = 10158
/** The server counts these against `max_payload` too. */
export const HEADER_BYTES = 256
const TIMEOUT_MS = 8000
/** A burst that goes one message at a time is cut short after this, so that its sender hears in time. */
const SINGLY_MS = 1000
const STORED_AFTER_ALL = 'an earlier attempt has been stored after all'

interface Outgoing {
  entry: Entry
  subject: string
  body: Uint8Array
}

type Outcome = PromiseSettledResult<PubAck>

interface Target {
  manager: JetStreamManager
  maxPayload: number
  isChained: boolean
}

/**
 * Whether a message may name the one that it must follow. In NATS 2.15, one that names another is a "critical write
 * error" at every replica, and the stream stops for all sites. 2.10 is the last version known just to refuse it. Later
 * ones show themselves by the metadata that they add.
 */
export function mayChain({ num_replicas, metadata = {} }: Pick<StreamConfig, 'num_replicas' | 'metadata'>): boolean {
  return num_replicas === 1 || !Object.keys(metadata).some((key) => key.startsWith('_nats.'))
}

/** Stores a prefix of the burst, whatever leader dies meanwhile. Rejects unless the fate of each message is known. */
export async function append(
  target: Target,
  { entries, attempt, nowMs }: Calls['append'][0],
  subjectOf: (entry: Entry) => string,
  onUnretained: () => void,
): Promise<Calls['append'][1]> {
  const { manager, maxPayload } = target
  const all = entries.map((entry) => ({ entry, subject: subjectOf(entry), body: encodePost(entry, nowMs) }))
  const tooLarge = all.findIndex(({ body }) => body.length + HEADER_BYTES > maxPayload)
  const posts = tooLarge < 0 ? all : all.slice(0, tooLarge)
  // First, so that a subscription that begins past a post finds it retained.
  await retain(manager, posts, onUnretained)

  let results = await publish(target, posts, `${attempt}`)
  if (isIdSpent(results[0])) results = await publishAfresh(target, posts[0] as Outgoing)
  const places: number[] = []
  for (const result of results) {
    if (result.status === 'rejected') {
      const isOutOfTurn = result.reason instanceof JetStreamApiError && result.reason.code === WRONG_LAST_MESSAGE_ID
      if (!isOutOfTurn && !isTooLarge(result.reason)) throw result.reason
    } else if (result.value.duplicate) throw new Error(STORED_AFTER_ALL)
    else places.push(result.value.seq)
  }
  return { stored: places.length, at: places[0] ?? 0 }
}

/**
 * A chain goes without waiting, since each of its messages is stored only straight after the one before it. With
 * `lastSubjectSequence`, the first is stored only if that is still the last message on its subject.
 */
async function publish(
  { manager, isChained }: Target,
  posts: Outgoing[],
  tag: string,
  lastSubjectSequence?: number,
): Promise<Outcome[]> {
  const client = manager.jetstream()
  const ids = posts.map(({ entry }) => `${digest(entry.origin)}-${entry.seq}-${tag}`)
  const send = ({ subject, body }: Outgoing, index: number): Promise<PubAck> =>
    client.publish(subject, body, {
      msgID: ids[index] as string,
      timeout: TIMEOUT_MS,
      expect: index === 0 ? { lastSubjectSequence } : isChained ? { lastMsgID: ids[index - 1] as string } : {},
    })
  if (isChained) return Promise.allSettled(posts.map(send))

  const outcomes: Outcome[] = []
  const endMs = performance.now() + SINGLY_MS
  for (const [index, post] of posts.entries()) {
    const [outcome] = await Promise.allSettled([send(post, index)])
    outcomes.push(outcome)
    if (outcome.status === 'rejected' || outcome.value.duplicate || performance.now() > endMs) break
  }
  return outcomes
}

/**
 * From NATS 2.10 a cluster's leader notes an id before the message is stored. If the message is then refused, or lost
 * in an election, the id stays unusable for the whole duplicate window.
 */
function isIdSpent(outcome: Outcome | undefined): boolean {
  if (outcome?.status === 'fulfilled') return outcome.value.duplicate && !outcome.value.seq
  return outcome?.reason instanceof JetStreamApiError && outcome.reason.code === MESSAGE_ID_IN_PROCESS
}

/**
 * Under a new id, which guards against nothing. The message with the spent one may only be slow, and on any subject,
 * since carriers' `routeBy` can differ. Once a later message is stored, that one either is too or never will be.
 */
async function publishAfresh(target: Target, { entry, body }: Outgoing): Promise<Outcome[]> {
  const { manager } = target
  await manager.jetstream().publish(BARRIER_SUBJECT, '', { timeout: TIMEOUT_MS })
  // Every carrier takes the plain subject here, so that it guards against another's fresh attempt.
  const subject = channelSubject(entry.topic, entry.origin)
  const lasts = await Promise.all(
    [subject, ...subjectsOfOrigin(entry.origin)].map((each) =>
      manager.streams.getMessage(STREAM, { last_by_subj: each }),
    ),
  )
  if (lasts.some((last) => Number(last?.header.get('Nats-Msg-Id').split('-')[1]) >= entry.seq))
    throw new Error(STORED_AFTER_ALL)
  return publish(target, [{ entry, subject, body }], randomBytes(4).toString('hex'), lasts[0]?.seq ?? 0)
}

async function retain(manager: JetStreamManager, posts: Outgoing[], onUnretained: () => void): Promise<void> {
  const latest = new Map(posts.filter(({ entry }) => entry.retain).map((post) => [post.entry.topic, post]))
  await Promise.all(
    [...latest].map(async ([topic, { entry, body }]) => {
      const subject = retainedSubject(topic)
      const clear = (): Promise<unknown> => manager.streams.purge(RETAINED_STREAM, { filter: subject })
      if (entry.payload.length === 0) return clear()
      try {
        return await manager.jetstream().publish(subject, body, { timeout: TIMEOUT_MS })
      } catch (error) {
        if (!isTooLarge(error)) throw error
        onUnretained()
        // Better none than one that has been replaced.
        return clear()
      }
    }),
  )
}
