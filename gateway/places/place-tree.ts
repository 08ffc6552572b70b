import { nearestName } from './nearest-name.ts'
import { parentOf } from './place-name.ts'

export interface PlaceDefinition {
  kind?: string | undefined
  label?: string | undefined
  /** Corners, in metres on the place's floor. */
  outline?: ReadonlyArray<readonly [number, number]> | undefined
  /** WGS84 degrees, and a radius in metres. */
  circle?: { lat: number; lon: number; radius: number } | undefined
  /** The places that can be walked to from this one. */
  doors?: readonly string[] | undefined
}

/** The kind of a leaf that names none. */
export const defaultKind = 'room'

/** A site's places. Dots in their names make the tree, and parents need no definition of their own. */
export class PlaceTree {
  readonly #definitions: Map<string, PlaceDefinition>
  readonly #parents = new Set<string>()

  constructor(definitions: Record<string, PlaceDefinition>) {
    this.#definitions = new Map(Object.entries(definitions))
    for (const name of this.#definitions.keys()) {
      for (let parent = parentOf(name); parent !== undefined; parent = parentOf(parent)) this.#parents.add(parent)
    }
    for (const parent of this.#parents) {
      if (!this.#definitions.has(parent)) this.#definitions.set(parent, {})
    }
  }

  has(name: string): boolean {
    return this.#definitions.has(name)
  }

  /** Every place, implied parents included, sorted. */
  names(): string[] {
    return [...this.#definitions.keys()].sort()
  }

  /** What to show people: the place's label, or else the last level of its name. */
  label(name: string): string {
    return this.#definitions.get(name)?.label ?? name.slice(name.lastIndexOf('.') + 1)
  }

  /** Undefined for an unknown place, and for a parent that names no kind. */
  kind(name: string): string | undefined {
    if (!this.has(name)) return undefined
    return this.#definitions.get(name)?.kind ?? (this.#parents.has(name) ? undefined : defaultKind)
  }

  /** The innermost place of that kind which is `name` or holds it. `name` itself need not be known. */
  enclosing(name: string, kind: string): string | undefined {
    for (let place: string | undefined = name; place !== undefined; place = parentOf(place)) {
      if (this.kind(place) === kind) return place
    }
    return undefined
  }

  /** The places that are one move away: those that share a door with it. */
  neighbours(name: string): string[] {
    const leadHere = [...this.#definitions].filter(([, { doors }]) => doors?.includes(name)).map(([other]) => other)
    return [...new Set([...(this.#definitions.get(name)?.doors ?? []), ...leadHere])]
  }

  /** The place probably meant by a name that is misspelt or lacks its outer levels. */
  suggest(name: string): string | undefined {
    const names = this.names()
    return names.find((known) => known.endsWith(`.${name}`)) ?? nearestName(name, names)
  }
}
