/** For each origin and topic. Beyond it the oldest are forgotten, which only widens a gap. */
const MAX_RANGES = 256

/** Part of one origin: its entries past `after` and up to `through`. A time that is absent is not known. */
export interface SeqRange {
  after: number
  through: number
  /** The entries before the range are no later than this. */
  fromMs?: number | undefined
  /** The entries past it are no earlier than this. */
  toMs?: number | undefined
  /** Its gateway was seen to go down here, so if the origin never returns, nothing follows. */
  isLast?: boolean | undefined
  /** When the origin was found to be gone for good. */
  goneMs?: number | undefined
}

/** An archive has all that `topic` matches in the range, but for what its limits have removed. */
export interface CoveredRange extends SeqRange {
  topic: string
}

export interface OriginCoverage {
  origin: string
  /** Up to here, this archive's own subscription may have missed entries. It says nothing of another archive. */
  floor?: number | undefined
  ranges: CoveredRange[]
}

/** What an archive is known to hold completely, by origin and range. */
export class Coverage {
  private readonly byOrigin: Map<string, OriginCoverage>
  private readonly changed = new Set<string>()
  /** More has changed than the ends of ranges moving on, which they do all the time. `unsaved` clears it. */
  isWorthSaving = false

  constructor(origins: readonly OriginCoverage[] = []) {
    this.byOrigin = new Map(origins.map((each) => [each.origin, each]))
  }

  all(): OriginCoverage[] {
    return [...this.byOrigin.values()]
  }

  floorOf(origin: string): number | undefined {
    return this.byOrigin.get(origin)?.floor
  }

  topicsOf(origin: string): Set<string> {
    return new Set(this.byOrigin.get(origin)?.ranges.map(({ topic }) => topic))
  }

  rangesOf(origin: string, topic: string): CoveredRange[] {
    return this.byOrigin.get(origin)?.ranges.filter((range) => range.topic === topic) ?? []
  }

  raiseFloor(origin: string, floor: number): void {
    if (floor <= (this.floorOf(origin) ?? -1)) return
    this.isWorthSaving = true
    this.update(origin, { floor })
  }

  add(origin: string, range: CoveredRange): void {
    const before = this.rangesOf(origin, range.topic)
    const after = united([...before, range]).slice(-MAX_RANGES)
    if (JSON.stringify(after) === JSON.stringify(before)) return
    this.isWorthSaving ||= outlineOf(after) !== outlineOf(before)
    const others = this.byOrigin.get(origin)?.ranges.filter(({ topic }) => topic !== range.topic) ?? []
    this.update(origin, { ranges: [...others, ...after] })
  }

  /** Whether the other archive covers something from before `timeMs` that this one does not. */
  lacksBefore(other: readonly OriginCoverage[], timeMs: number): boolean {
    return other.some(({ origin, ranges }) =>
      ranges.some(({ topic, after, through }) =>
        holesIn(this.rangesOf(origin, topic)).some(
          (hole) => hole.after < through && hole.through > after && hole.fromMs <= timeMs,
        ),
      ),
    )
  }

  /** Call it once all the other archive's records are here. */
  adopt(other: readonly OriginCoverage[]): void {
    for (const { origin, ranges } of other) for (const range of ranges) this.add(origin, range)
  }

  /** What has changed since `saved` was last told of it. */
  unsaved(): OriginCoverage[] {
    this.isWorthSaving = false
    return [...this.changed].map((origin) => this.byOrigin.get(origin) as OriginCoverage)
  }

  saved(origins: readonly OriginCoverage[]): void {
    for (const each of origins) if (this.byOrigin.get(each.origin) === each) this.changed.delete(each.origin)
  }

  /** Records are replaced and never changed, so one that was handed out stays as it was. */
  private update(origin: string, change: Partial<OriginCoverage>): void {
    this.byOrigin.set(origin, { origin, ranges: [], ...this.byOrigin.get(origin), ...change })
    this.changed.add(origin)
  }
}

function outlineOf(ranges: readonly SeqRange[]): string {
  return ranges.map(({ after, isLast, goneMs }) => `${after} ${isLast} ${goneMs}`).join()
}

/** In order, with those that touch made one. */
export function united<Range extends SeqRange>(ranges: readonly Range[]): Range[] {
  const result: Range[] = []
  for (const range of ranges.toSorted((a, b) => a.after - b.after)) {
    const last = result.at(-1)
    if (last && range.after <= last.through) result[result.length - 1] = { ...last, ...joined(last, range) }
    else result.push(range)
  }
  return result
}

function joined(a: SeqRange, b: SeqRange): Omit<SeqRange, 'after'> {
  const fromMs = either(Math.min, a.fromMs, b.fromMs)
  if (a.through === b.through) {
    const [toMs, goneMs] = [either(Math.max, a.toMs, b.toMs), either(Math.min, a.goneMs, b.goneMs)]
    return { through: a.through, fromMs, toMs, isLast: a.isLast || b.isLast, goneMs }
  }
  const [lower, { through, toMs, isLast, goneMs }] = a.through < b.through ? [a, b] : [b, a]
  return { through, fromMs, toMs: toMs ?? lower.toMs, isLast, goneMs }
}

function either(choose: (a: number, b: number) => number, a?: number, b?: number): number | undefined {
  return a === undefined || b === undefined ? (a ?? b) : choose(a, b)
}

/** Entries that no range covers, and the times between which they were made. Either time may be infinite. */
export interface Hole {
  after: number
  through: number
  fromMs: number
  toMs: number
}

/** The last has no end, unless a range has none. */
export function holesIn(ranges: readonly SeqRange[]): Hole[] {
  const holes: Hole[] = []
  let [after, sinceMs] = [0, Number.NEGATIVE_INFINITY]
  for (const range of [...united(ranges), { after: Number.POSITIVE_INFINITY, through: 0 }]) {
    const { fromMs: untilMs = Number.POSITIVE_INFINITY } = range
    // A clock that was set back leaves the two the wrong way round.
    const times = { fromMs: Math.min(sinceMs, untilMs), toMs: Math.max(sinceMs, untilMs) }
    if (range.after > after) holes.push({ after, through: range.after, ...times })
    after = range.through
    sinceMs = range.toMs ?? sinceMs
  }
  return holes
}
