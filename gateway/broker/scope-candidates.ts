import type { Identity } from '../sessions/session-environment.ts'
import type { Candidate } from '../site/users/scopes.ts'
import type { Core } from './core.ts'

/** What a scope can know of a client, or of whatever has that name. */
export function describeCandidate(who: Identity | string, core: Core): Candidate {
  const { registry, tracker, devices, mesh, access, sessions, overlay } = core
  if (typeof who !== 'string') {
    const { id, user } = who
    const role = user === undefined ? undefined : registry.get('users', user)?.role
    // A client chooses its id, so one that is a user goes by its user's name alone.
    const names = user === undefined ? (access.borrowsName(who) ? [] : [id]) : [user]
    return {
      names,
      location: tracker.whereIs(access.asCarrier(who)),
      facts: { name: user ?? id, kind: 'client', role },
    }
  }
  const device = registry.get('devices', who)
  const location = tracker.locate(who)
  if (device) {
    const { battery, profile = device.profile } = devices.statuses.vitalsOf(who) ?? {}
    return { names: [who], location, facts: { name: who, kind: 'device', profile, battery } }
  }
  if (mesh.isMember(who)) return { names: [who], location, facts: { name: who, kind: 'gateway' } }
  return describeCandidate({ id: who, user: (sessions.get(who) ?? overlay.directory.withId(who)[0])?.user }, core)
}
