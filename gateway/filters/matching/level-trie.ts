/** Values under paths of names. A node exists only while it, or one below it, holds a value. */
export class LevelTrie<Value> {
  value: Value | undefined
  readonly children = new Map<string, LevelTrie<Value>>()

  get isEmpty(): boolean {
    return this.value === undefined && this.children.size === 0
  }

  get(path: readonly string[]): Value | undefined {
    let node: LevelTrie<Value> | undefined = this
    for (const level of path) node = node?.children.get(level)
    return node?.value
  }

  getOrCreate(path: readonly string[], create: () => Value): Value {
    let node: LevelTrie<Value> = this
    for (const level of path) {
      const child: LevelTrie<Value> = node.children.get(level) ?? new LevelTrie()
      node.children.set(level, child)
      node = child
    }
    node.value ??= create()
    return node.value
  }

  delete(path: readonly string[], depth = 0): void {
    const level = path[depth]
    if (level === undefined) {
      this.value = undefined
      return
    }
    const child = this.children.get(level)
    child?.delete(path, depth + 1)
    if (child?.isEmpty) this.children.delete(level)
  }
}
