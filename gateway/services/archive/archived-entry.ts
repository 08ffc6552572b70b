import type { Entry } from '../../log/entry.ts'
import { OWN_TOPIC_PREFIX } from '../../sessions/own-sessions.ts'
import type { ArchivedEntry } from '../../store/archive/archive-file.ts'

/** A record of a loss that no range of `seq` describes. Format 1 noted every gap so. */
export const GAP_TOPIC = `${OWN_TOPIC_PREFIX}gap`

export function archived({ origin, seq, time, topic, payload, publisher, location, extras }: Entry): ArchivedEntry {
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

/** Says that something is missing before `entry`. Every archive makes the same record of it. */
export function gapBefore({ seq, time }: Entry, message: string): ArchivedEntry {
  const payload = new TextEncoder().encode(JSON.stringify({ message }))
  return { origin: '', seq, time, topic: GAP_TOPIC, payload, publisher: '', timeUncertain: false }
}
