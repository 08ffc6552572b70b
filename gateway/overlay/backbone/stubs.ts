// A stub takes the place in the stream of a message that cannot cross, and is a gap for those who would have had it.
import { outlineOf } from '../../filters/conditions/payload-outline.ts'
import { type Entry, entryOf } from '../../log/entry.ts'

const NOTHING = new Uint8Array(0)

/** With no payload, the stub of a retained message clears the one that it was to replace. */
export function stubFor(entry: Entry): Entry {
  const { origin, seq, payload, extras } = entry
  const life = extras?.expiresAfterMs !== undefined && { expiresAfterMs: extras.expiresAfterMs }
  return { ...entry, payload: NOTHING, extras: { ...life, relayed: { origin, seq, lost: outlineOf(payload) } } }
}

/** For any number of messages on the topic, of which this was the last. */
export function topicStub(
  { origin, seq, time, topic }: Pick<Entry, 'origin' | 'seq' | 'time' | 'topic'>,
  nowMs: number,
): Entry {
  const extras = { relayed: { origin, seq, lost: 'topic' as const } }
  return entryOf({ topic, payload: NOTHING, qos: 1, retain: false, publisher: '', extras }, origin, seq, time, nowMs)
}
