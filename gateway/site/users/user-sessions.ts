import type { Session } from '../../sessions/session.ts'
import type { Sessions } from '../../sessions/sessions.ts'
import type { Registry } from '../registry/registry.ts'

/** Keeps sessions in step with their users, wherever a change to a user was made. Call it once they are restored. */
export function enforceUserChanges(registry: Registry, sessions: Sessions): void {
  const known = registry.all('users')

  const disconnect = (session: Session, withWill: boolean): void => {
    const { connection } = session
    if (!connection) return
    sessions.disconnect(session, withWill)
    connection.evict('not-authorized')
  }
  const end = (session: Session): void => {
    disconnect(session, false)
    if (sessions.get(session.id) === session) sessions.end(session)
  }

  for (const session of [...sessions.values()])
    if (session.user !== undefined && !registry.get('users', session.user)) end(session)

  registry.onChange(({ kind, name }) => {
    if (kind !== 'users') return
    const before = known.get(name)
    const after = registry.get('users', name)
    if (after) known.set(name, after)
    else known.delete(name)
    for (const session of before ? [...sessions.values()].filter(({ user }) => user === name) : []) {
      if (after?.incarnation !== before?.incarnation) end(session)
      else if (after?.passwordHash !== before?.passwordHash) disconnect(session, true)
    }
    // The right to follow an object, or to go by an id, may have come or gone.
    if (before || sessions.get(name)) sessions.somethingMoved()
  })
}
