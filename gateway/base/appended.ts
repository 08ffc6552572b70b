/** Adds to a list that mostly ends up with one item. The first `push` onto an empty array would make room for 17. */
export function appended<Item>(list: Item[] | undefined, item: Item): Item[] {
  if (!list) return [item]
  list.push(item)
  return list
}
