import type { Cancel } from '../base/clock.ts'
import type { Channel, Mesh } from '../overlay/mesh/mesh.ts'

/** Which members follow which objects, and so need their every step. The members' subscriptions bound it. */
export class Watchers {
  readonly #mesh: Mesh
  readonly #own = new Map<string, number>()
  readonly #byMember = new Map<string, Set<string>>()
  readonly #channel: Channel<{ all?: string[]; add?: string; remove?: string }>

  constructor(mesh: Mesh, onWatched: (object: string, member: string) => void) {
    this.#mesh = mesh
    this.#channel = mesh.channel('watchers', ({ all, add, remove }, from) => {
      const watched = all ? new Set(all) : (this.#byMember.get(from) ?? new Set())
      this.#byMember.set(from, watched)
      if (remove !== undefined) watched.delete(remove)
      if (add === undefined) return
      watched.add(add)
      onWatched(add, from)
    })
    mesh.onLink((member) => this.#channel.send(member, { all: [...this.#own.keys()] }))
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
    const count = (this.#own.get(object) ?? 0) + change
    if (count > 0) this.#own.set(object, count)
    else this.#own.delete(object)
    if (count === 0) this.#channel.broadcast({ remove: object })
    else if (count === 1 && change > 0) this.#channel.broadcast({ add: object })
  }
}
