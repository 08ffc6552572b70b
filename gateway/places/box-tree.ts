/** Along any one axis, all bounds are numbers or all are strings. */
export type Bound = number | string

/** A closed range along each of several axes, as low, high, low, high and so on. */
export type Box = readonly Bound[]

interface BoxNode<Value> {
  readonly box: Box
  readonly value: Value
  readonly serial: number
  readonly priority: number
  /** The smallest box around this node's and all below it. */
  readonly hull: Bound[]
  left: BoxNode<Value> | undefined
  right: BoxNode<Value> | undefined
}

type Subtree<Value> = BoxNode<Value> | undefined

/**
 * Finds the boxes that overlap a given one. It is a treap in which near boxes are neighbours, and a search skips each
 * subtree whose hull misses along any axis. Adding and removing take logarithmic time.
 */
export class BoxTree<Value> {
  #root: Subtree<Value>
  #nextSerial = 0

  get isEmpty(): boolean {
    return this.#root === undefined
  }

  /** Returns the handle for `remove`. */
  add(box: Box, value: Value): BoxNode<Value> {
    const serial = this.#nextSerial++
    const node = { box, value, serial, priority: scramble(serial), hull: [...box], left: undefined, right: undefined }
    const [before, after] = split(this.#root, node)
    this.#root = join(join(before, node), after)
    return node
  }

  remove(node: BoxNode<Value>): void {
    this.#root = without(this.#root, node)
  }

  collectOverlapping(box: Box, found: Set<Value>): void {
    collect(this.#root, box, found)
  }
}

function collect<Value>(tree: Subtree<Value>, box: Box, found: Set<Value>): void {
  for (let node = tree; node && overlap(node.hull, box); node = node.right) {
    collect(node.left, box, found)
    if (overlap(node.box, box)) found.add(node.value)
  }
}

function overlap(a: Box, b: Box): boolean {
  for (let low = 0; low < a.length; low += 2) {
    if ((a[low] as Bound) > (b[low + 1] as Bound) || (b[low] as Bound) > (a[low + 1] as Bound)) return false
  }
  return true
}

/** Along a Z-order curve, since a sort by the first axis alone would make each hull a strip across the whole space. */
function zOrder(a: Box, b: Box): number {
  let order = 0
  let fewestSharedBits = 32
  for (let low = 0; low < a.length; low += 2) {
    const [first, second] = [a[low], b[low]]
    if (typeof first !== 'number' || typeof second !== 'number') return 0
    const sharedBits = Math.clz32(cellOf(first) ^ cellOf(second))
    if (sharedBits < fewestSharedBits) [order, fewestSharedBits] = [cellOf(first) - cellOf(second), sharedBits]
  }
  return order
}

function cellOf(bound: number): number {
  return Math.min(2 ** 32 - 1, Math.max(0, Math.floor(bound) + 2 ** 31))
}

function precedes<Value>(a: BoxNode<Value>, b: BoxNode<Value>): boolean {
  const order = zOrder(a.box, b.box)
  if (order !== 0) return order < 0
  for (let at = 0; at < a.box.length; at++) {
    if (a.box[at] !== b.box[at]) return (a.box[at] as Bound) < (b.box[at] as Bound)
  }
  return a.serial < b.serial
}

function split<Value>(tree: Subtree<Value>, pivot: BoxNode<Value>): [Subtree<Value>, Subtree<Value>] {
  if (!tree) return [undefined, undefined]
  if (precedes(tree, pivot)) {
    const [before, after] = split(tree.right, pivot)
    return [withChildren(tree, tree.left, before), after]
  }
  const [before, after] = split(tree.left, pivot)
  return [before, withChildren(tree, after, tree.right)]
}

function join<Value>(before: Subtree<Value>, after: Subtree<Value>): Subtree<Value> {
  if (!before || !after) return before ?? after
  return before.priority > after.priority
    ? withChildren(before, before.left, join(before.right, after))
    : withChildren(after, join(before, after.left), after.right)
}

function without<Value>(tree: Subtree<Value>, node: BoxNode<Value>): Subtree<Value> {
  if (!tree) return undefined
  if (tree === node) return join(tree.left, tree.right)
  return precedes(node, tree)
    ? withChildren(tree, without(tree.left, node), tree.right)
    : withChildren(tree, tree.left, without(tree.right, node))
}

function withChildren<Value>(node: BoxNode<Value>, left: Subtree<Value>, right: Subtree<Value>): BoxNode<Value> {
  node.left = left
  node.right = right
  for (let at = 0; at < node.box.length; at++) {
    const outer = at % 2 === 0 ? lesser : greater
    let bound = node.box[at] as Bound
    if (left) bound = outer(bound, left.hull[at] as Bound)
    if (right) bound = outer(bound, right.hull[at] as Bound)
    node.hull[at] = bound
  }
  return node
}

export function lesser(a: Bound, b: Bound): Bound {
  return a < b ? a : b
}

export function greater(a: Bound, b: Bound): Bound {
  return a > b ? a : b
}

/** Priorities need only look unrelated to the order of the boxes, so a hash stands in for a random source. */
function scramble(serial: number): number {
  let bits = serial
  for (let round = 0; round < 3; round++) bits = Math.imul(bits ^ (bits >>> 15), 0x9e3779b1)
  return bits >> 2
}
