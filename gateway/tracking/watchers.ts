import type { Cancel, Clock } from '../base/clock.ts'
import { LatestValues } from '../overlay/mesh/latest-values.ts'
import type { Mesh } from '../overlay/mesh/mesh.ts'

/** Which members follow which objects, and so need their every step. The members' subscriptions bound it. */
export class Watchers {
  readonly #mesh: Mesh
  /** How many watches this member has on each object. */
  readonly #own = new Map<string, number>()
  readonly #byMember = new Map<string, Set<string>>()
  readonly #isWatched: LatestValues<boolean>

  constructor(mesh: Mesh, clock: Clock, onWatched: (object: string, member: string) => void) {
    this.#mesh = mesh
    this.#isWatched = new LatestValues(mesh, clock, {
      channel: 'watchers',
      keys: () => this.#own.keys(),
      read: (object) => this.#own.has(object),
      onReset: (member) => this.#byMember.set(member, new Set()),
      onItem: (object, isWatched, member): void => {
        const watched = this.#byMember.get(member)
        if (!isWatched) watched?.delete(object)
        else if (watched?.add(object)) onWatched(object, member)
      },
    })
  }

  of(object: string): string[] {
    return this.#mesh.linked().filter((member) => this.#byMember.get(member)?.has(object))
  }

  /** Call the result once. */
  watch(object: string): Cancel {
    this.#count(object, 1)
    return () => this.#count(object, -1)
  }

  #count(object: string, change: 1 | -1): void {
    const before = this.#own.get(object) ?? 0
    const after = before + change
    if (after > 0) this.#own.set(object, after)
    else this.#own.delete(object)
    if (before === 0 || after === 0) this.#isWatched.post(object, 'soon')
  }
}
