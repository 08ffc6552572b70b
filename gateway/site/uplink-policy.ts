import { topicMatches } from '../filters/topic.ts'
import type { UplinkPolicy } from '../overlay/link.ts'
import { isSighting } from './access.ts'

/** `exported` is `overlay.export`: what may leave this gateway by an uplink. */
export function uplinkPolicy(exported: readonly string[] | undefined): UplinkPolicy {
  return {
    carriesTopic: (_peer, direction, topic) =>
      !isSighting(topic) && (direction === 'in' || !exported || exported.some((filter) => topicMatches(filter, topic))),
    carriesSessionsOf: (_peer, user) => user === undefined,
  }
}
