import { JetStreamApiError, type JetStreamManager } from '@nats-io/jetstream'
import type { Entry } from '../../log/entry.ts'
import type { Calls } from '../../overlay/backbone/cluster.ts'
import { encodePost } from './bodies.ts'
import { isTooLarge, RETAINED_STREAM } from './resources.ts'
import { channelSubject, digest, retainedSubject } from './subjects.ts'

const WRONG_LAST_MESSAGE_ID = 10070
/** The server counts these against `max_payload` too. */
export const HEADER_BYTES = 256
const TIMEOUT_MS = 8000

/**
 * Sends a burst without waiting between its messages. Each is stored only straight after the one before it, so what
 * the stream takes is always a prefix, whatever leader dies meanwhile. Rejects unless the fate of each is known.
 */
export async function append(
  manager: JetStreamManager,
  maxPayload: number,
  { entries, attempt, nowMs }: Calls['append'][0],
  onUnretained: () => void,
): Promise<Calls['append'][1]> {
  const all = entries.map((entry) => ({ entry, body: encodePost(entry, nowMs) }))
  const tooLarge = all.findIndex(({ body }) => body.length + HEADER_BYTES > maxPayload)
  const posts = tooLarge < 0 ? all : all.slice(0, tooLarge)
  // First, so that a subscription that begins past a post finds it retained.
  await retain(manager, posts, onUnretained)

  const client = manager.jetstream()
  const ids = posts.map(({ entry }) => `${digest(entry.origin)}-${entry.seq}-${attempt}`)
  const results = await Promise.allSettled(
    posts.map(({ entry, body }, index) =>
      client.publish(channelSubject(entry.topic, entry.origin), body, {
        msgID: ids[index] as string,
        timeout: TIMEOUT_MS,
        ...(index > 0 && { expect: { lastMsgID: ids[index - 1] as string } }),
      }),
    ),
  )
  const places: number[] = []
  for (const result of results) {
    if (result.status === 'rejected') {
      const isOutOfTurn = result.reason instanceof JetStreamApiError && result.reason.code === WRONG_LAST_MESSAGE_ID
      if (!isOutOfTurn && !isTooLarge(result.reason)) throw result.reason
    } else if (result.value.duplicate) throw new Error('an earlier attempt has been stored after all')
    else places.push(result.value.seq)
  }
  return { stored: places.length, at: places[0] ?? 0 }
}

async function retain(
  manager: JetStreamManager,
  posts: { entry: Entry; body: Uint8Array }[],
  onUnretained: () => void,
): Promise<void> {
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
