import { describeGap } from '../../feeds/gap.ts'
import { isStub } from '../../filters/message.ts'
import type { Entry } from '../../log/entry.ts'
import { OWN_TOPIC_PREFIX } from '../../sessions/own-sessions.ts'
import type { ArchivedEntry } from '../../store/archive/archive-file.ts'

/** A record of a loss that no range of `seq` describes. Format 1 noted every gap so. */
export const GAP_TOPIC = `${OWN_TOPIC_PREFIX}gap`

export function archived(entry: Entry): ArchivedEntry {
  if (isStub(entry)) return gapBefore(entry)
  const { origin, seq, time, topic, payload, publisher, location, extras } = entry
  // A copy, or the whole buffer that the payload is a slice of would be sent along.
  return {
    origin,
    seq,
    time,
    topic,
    payload: new Uint8Array(payload),
    publisher,
    location,
    timeUncertain: extras?.timeUncertain === true,
  }
}

/** Says that the backbone has not brought something before `entry`, or in its place. Every archive makes the same record of it. */
export function gapBefore({ seq, time }: Entry): ArchivedEntry {
  const message = describeGap({ cause: 'backbone', count: 0 })
  const payload = new TextEncoder().encode(JSON.stringify({ message }))
  return { origin: '', seq, time, topic: GAP_TOPIC, payload, publisher: '', timeUncertain: false }
}
