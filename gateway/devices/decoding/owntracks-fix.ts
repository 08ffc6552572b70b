import { owntracks } from '../../../device-profiles/owntracks.ts'
import { PlaceError } from '../../places/place-error.ts'
import { readLocationReport } from '../../places/position.ts'
import type { Fix } from '../observation.ts'

/** Gives `undefined` for the app's other messages, such as its will. Throws `PlaceError` if it is malformed. */
export function readOwnTracksFix(message: Record<string, unknown>): Fix | undefined {
  const { _type: type, lat, lon, acc, vel } = message
  if (type === 'encrypted') throw new PlaceError('OwnTracks messages must not be encrypted: clear the key in the app')
  if (type !== 'location') return undefined
  if (lat === undefined || lat === null) throw new PlaceError('an OwnTracks location must have "lat" and "lon"')
  const location = readLocationReport({ lat, lon, accuracy: typeof acc === 'number' && acc >= 0 ? acc : null })
  const speed = typeof vel === 'number' ? owntracks.read(JSON.stringify({ vel }), { topic: '' }).speed : undefined
  return { ...(location as Fix), ...(typeof speed === 'number' && { speed }) }
}
