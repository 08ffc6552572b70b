/** Lists of names, each under a key. */
export class NameLists {
  readonly #lists = new Map<string, string[]>()

  add(key: string, name: string): void {
    if (!this.#lists.get(key)?.push(name)) this.#lists.set(key, [name])
  }

  get(key: string): readonly string[] {
    return this.#lists.get(key) ?? []
  }
}
