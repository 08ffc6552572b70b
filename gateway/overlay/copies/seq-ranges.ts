/** The `seq`s of one origin past `after` and up to `through`. Lists of them are ascending, and no two touch. */
export type SeqRange = [after: number, through: number]

export function withRange(ranges: readonly SeqRange[], [after, through]: SeqRange): SeqRange[] {
  if (through <= after) return [...ranges]
  const touching = ranges.filter(([from, to]) => from <= through && to >= after)
  const merged: SeqRange = [Math.min(after, touching[0]?.[0] ?? after), Math.max(through, touching.at(-1)?.[1] ?? 0)]
  return [...ranges.filter(([, to]) => to < after), merged, ...ranges.filter(([from]) => from > through)]
}

/** The range that holds the `seq` next after this one. */
export function rangePast(ranges: readonly SeqRange[], seq: number): SeqRange | undefined {
  return ranges.find(([after, through]) => after <= seq && seq < through)
}

/** The first part of `wanted` that the ranges leave out. */
export function firstHole(ranges: readonly SeqRange[], [start, end]: SeqRange): SeqRange | undefined {
  const after = rangePast(ranges, start)?.[1] ?? start
  const through = Math.min(end, ranges.find(([from]) => from > after)?.[0] ?? end)
  return after < through ? [after, through] : undefined
}
