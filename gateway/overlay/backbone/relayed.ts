import type { Filter } from '../../filters/filter.ts'
import { type Entry, entryOf } from '../../log/entry.ts'
import { OWN_TOPIC_PREFIX } from '../../sessions/own-sessions.ts'
import { isPrivate } from '../../sessions/private-topic.ts'
import type { Network } from '../links/network.ts'
import type { Post } from './cluster.ts'

/** A post as a site logs it: an entry of the stream's origin, which remembers where it entered. */
export function relayed(origin: string, { at, entry }: Post): Entry {
  const source = { ...entry.extras?.relayed, origin: entry.origin, seq: entry.seq }
  return entryOf({ ...entry, extras: { ...entry.extras, relayed: source } }, origin, at, entry.time, entry.enteredMs)
}

/** Whether the backbone is asked for what the filter matches. */
export function mayCross({ topic, local }: Filter): boolean {
  return !local && !isPrivate(topic) && !topic.startsWith(OWN_TOPIC_PREFIX)
}

/** Whether the entry is this site's own, which it has without the backbone. */
export function isEcho({ origin, seq }: Entry, network: Network): boolean {
  // A gateway that has been removed here may have gone on at another site.
  return network.isInTree(origin) && (!network.routes.get(origin)?.gone || network.hasLogged(origin, seq))
}
