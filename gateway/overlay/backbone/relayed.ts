import { type Entry, entryOf } from '../../log/entry.ts'
import type { Network } from '../links/network.ts'
import type { Post } from './cluster.ts'

/** A post as a site logs it: an entry of the stream's origin, which remembers where it entered. */
export function relayed(origin: string, { at, entry }: Post): Entry {
  const source = { ...entry.extras?.relayed, origin: entry.origin, seq: entry.seq }
  return entryOf({ ...entry, extras: { ...entry.extras, relayed: source } }, origin, at, entry.time, entry.enteredMs)
}

/** Whether the entry is this site's own, which it has without the backbone. */
export function isEcho({ origin, seq }: Entry, network: Network): boolean {
  // A gateway that has been removed here may have gone on at another site.
  return network.isInTree(origin) && (!network.routes.get(origin)?.gone || network.hasLogged(origin, seq))
}
