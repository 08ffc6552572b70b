import type { Identity } from '../sessions/surroundings.ts'

export const SIGHTING_PREFIX = 'waypost/sighting/'

export function isSighting(topic: string): boolean {
  return topic.startsWith(SIGHTING_PREFIX)
}

/** Who may read and write what. An anonymous client is both a handset and a sensor. */
export class Access {
  mayRead(_client: Identity, topic: string): boolean {
    return !isSighting(topic)
  }

  mayWrite(_client: Identity, topic: string): boolean {
    return !topic.startsWith('waypost/') || isSighting(topic)
  }
}
