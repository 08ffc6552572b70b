import type { Cancel } from '../../base/clock.ts'
import type { Session } from '../session.ts'
import type { SessionEnvironment } from '../session-environment.ts'

/** Which sessions a move concerns, so that it costs nothing for the others. */
export class Followers {
  /** By object, client id or user. */
  private readonly byName = new Map<string, Set<Session>>()
  private readonly bySession = new Map<Session, { names: string[]; watches: Cancel[] }>()

  constructor(private readonly environment: SessionEnvironment) {}

  /** Call when the session's subscriptions have changed. */
  update(session: Session): void {
    const followed = [...session.followed()]
    const objects = followed.filter((object) => object !== undefined)
    const ownNames = objects.length < followed.length ? [session.id, session.user ?? session.id] : []
    const watches = objects.map((object) => this.environment.watch(object))
    this.remove(session)
    if (followed.length === 0) return
    const names = [...objects, ...ownNames]
    this.bySession.set(session, { names, watches })
    for (const name of names) this.byName.set(name, (this.byName.get(name) ?? new Set()).add(session))
  }

  remove(session: Session): void {
    const { names = [], watches = [] } = this.bySession.get(session) ?? {}
    this.bySession.delete(session)
    for (const cancel of watches) cancel()
    for (const name of names) {
      const sessions = this.byName.get(name)
      if (sessions?.delete(session) && sessions.size === 0) this.byName.delete(name)
    }
  }

  /** Without `names`, anything may have moved. */
  moved(names?: readonly string[]): void {
    const sessions = names
      ? new Set(names.flatMap((name) => [...(this.byName.get(name) ?? [])]))
      : this.bySession.keys()
    for (const session of sessions) session.refreshLocation()
  }
}
