import { randomBytes } from 'node:crypto'
import { JetStreamApiError, type JetStreamManager, type PubAck } from '@nats-io/jetstream'
import type { Entry } from '../../log/entry.ts'
import type { Calls } from '../../overlay/backbone/cluster.ts'
import { encodePost } from './bodies.ts'
import { isTooLarge, RETAINED_STREAM, STREAM } from './resources.ts'
import { digest, retainedSubject } from './subjects.ts'

const WRONG_LAST_MESSAGE_ID = 10070
const MESSAGE_ID_IN_PROCESS = 10158
/** The server counts these against `max_payload` too. */
export const HEADER_BYTES = 256
const TIMEOUT_MS = 8000
const STORED_AFTER_ALL = 'an earlier attempt has been stored after all'

interface Outgoing {
  entry: Entry
  subject: string
  body: Uint8Array
}

type Outcome = PromiseSettledResult<PubAck>

/**
 * Sends a burst without waiting between its messages. Each is stored only straight after the one before it, so what
 * the stream takes is always a prefix, whatever leader dies meanwhile. Rejects unless the fate of each is known.
 */
export async function append(
  manager: JetStreamManager,
  maxPayload: number,
  { entries, attempt, nowMs }: Calls['append'][0],
  subjectOf: (entry: Entry) => string,
  onUnretained: () => void,
): Promise<Calls['append'][1]> {
  const all = entries.map((entry) => ({ entry, subject: subjectOf(entry), body: encodePost(entry, nowMs) }))
  const tooLarge = all.findIndex(({ body }) => body.length + HEADER_BYTES > maxPayload)
  const posts = tooLarge < 0 ? all : all.slice(0, tooLarge)
  // First, so that a subscription that begins past a post finds it retained.
  await retain(manager, posts, onUnretained)

  let results = await publish(manager, posts, `${attempt}`)
  if (isIdSpent(results[0])) results = await publishAfresh(manager, posts)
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

/** With `lastSubjectSequence`, the first is stored only if that is still the last message on its subject. */
function publish(
  manager: JetStreamManager,
  posts: Outgoing[],
  tag: string,
  lastSubjectSequence?: number,
): Promise<Outcome[]> {
  const client = manager.jetstream()
  const ids = posts.map(({ entry }) => `${digest(entry.origin)}-${entry.seq}-${tag}`)
  return Promise.allSettled(
    posts.map(({ subject, body }, index) =>
      client.publish(subject, body, {
        msgID: ids[index] as string,
        timeout: TIMEOUT_MS,
        expect: index > 0 ? { lastMsgID: ids[index - 1] as string } : { lastSubjectSequence },
      }),
    ),
  )
}

/**
 * From NATS 2.10 a cluster's leader notes an id before the message is stored. If the message is then refused, or lost
 * in an election, the id stays unusable for the whole duplicate window.
 */
function isIdSpent(outcome: Outcome | undefined): boolean {
  if (outcome?.status === 'fulfilled') return outcome.value.duplicate && !outcome.value.seq
  return outcome?.reason instanceof JetStreamApiError && outcome.reason.code === MESSAGE_ID_IN_PROCESS
}

/** Under new ids. The earlier message may only be slow, so its subject takes over the guard against a repeat. */
async function publishAfresh(manager: JetStreamManager, posts: Outgoing[]): Promise<Outcome[]> {
  const { subject, entry } = posts[0] as Outgoing
  const last = await manager.streams.getMessage(STREAM, { last_by_subj: subject })
  if (Number(last?.header.get('Nats-Msg-Id').split('-')[1]) >= entry.seq) throw new Error(STORED_AFTER_ALL)
  return publish(manager, posts, randomBytes(4).toString('hex'), last?.seq ?? 0)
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
