import type { ArchivePosition, ArchiveRange } from '../../store/archive/archive-file.ts'
import { areEqual, BUCKET_MS, bucketOf, type DigestQuery } from '../../store/archive/digests.ts'
import type { Archive } from './archive.ts'
import type { ArchiveSource } from './archive-source.ts'

/** Groups of about 50 days are compared first. One that differs is split into 32, and those into single buckets. */
const WIDEST_SHIFT = 10
const SHIFT_STEP = 5

/** Fetches what one other archive has and this gateway's lacks, a page at a time. */
export class ArchiveCopy {
  fetched = 0
  /** By how many records the other archive was ahead. */
  expected = 0
  private failure: unknown
  private isWriting = false

  /** `paced` runs each step, and rejects if the copy is to end. */
  constructor(
    private readonly source: ArchiveSource,
    private readonly own: Archive,
    private readonly paced: <Result>(step: () => Promise<Result>) => Promise<Result>,
  ) {}

  /** Rejects unless all has come. A part that cannot be read, as from a damaged page, does not hold up the rest. */
  async run(): Promise<void> {
    const first = bucketOf((await this.start())[0])
    await this.compareGroups({ first, end: bucketOf(Number.MAX_SAFE_INTEGER), shift: WIDEST_SHIFT })
    if (this.failure) throw this.failure
  }

  /** What the limits have removed here is not fetched again. */
  private async start(): Promise<ArchivePosition> {
    const { prunedThroughMs = Number.MIN_SAFE_INTEGER } = await this.own.extent()
    return [prunedThroughMs + 1, '', -1]
  }

  private async compareGroups(query: DigestQuery): Promise<void> {
    const { shift } = query
    const theirs = await this.paced(() => this.source.digests(query))
    const ours = new Map((await this.own.ask('digests', query)).map((digest) => [digest.group, digest]))
    if (shift === WIDEST_SHIFT)
      for (const { group, count } of theirs) this.expected += Math.max(0, count - (ours.get(group)?.count ?? 0))
    for (const digest of theirs) {
      const own = ours.get(digest.group)
      if (areEqual(digest, own)) continue
      const [first, end] = [Math.max(query.first, digest.group * 2 ** shift), (digest.group + 1) * 2 ** shift]
      if (own && shift > 0) await this.compareGroups({ first, end, shift: shift - SHIFT_STEP })
      else await this.copyBuckets(first, end, own !== undefined)
    }
  }

  private async copyBuckets(first: number, end: number, hasSome: boolean): Promise<void> {
    const start = await this.start()
    const after: ArchivePosition = start[0] > first * BUCKET_MS ? start : [first * BUCKET_MS, '', -1]
    const range: ArchiveRange = { after, through: [end * BUCKET_MS, '', -1] }
    try {
      await (hasSome ? this.compareSlices(range) : this.fetch(range))
    } catch (error) {
      if (this.isWriting) throw error
      this.failure = error
      // This rejects as well if the source has stopped answering altogether.
      await this.paced(() => this.source.extent())
      if (end - first === 1) return
      const middle = Math.floor((first + end) / 2)
      await this.copyBuckets(first, middle, true)
      await this.copyBuckets(middle, end, true)
    }
  }

  private async compareSlices({ after, through }: ArchiveRange): Promise<void> {
    const slices = await this.paced(() => this.source.slices({ after, through }))
    const ranges = slices.map((slice, index) => ({
      after: slices[index - 1]?.through ?? after,
      through: slice.through,
    }))
    const ours = await this.own.ask('digestsOf', ranges)
    for (const [index, slice] of slices.entries())
      if (!areEqual(slice, ours[index])) await this.fetch(ranges[index] as ArchiveRange)
    // A single slice is the end of the range. Going on from it would only chase what is being published.
    const last = slices.length > 1 && slices.at(-1)
    if (last) await this.compareSlices({ after: last.through, through })
  }

  private async fetch({ after, through }: ArchiveRange): Promise<void> {
    for (let next: ArchivePosition | undefined = after; next; ) {
      const range: ArchiveRange = { after: next, through }
      next = await this.paced(async () => {
        const page = await this.source.copy(range)
        this.isWriting = true
        this.fetched += await this.own.addCopies(page.entries)
        this.isWriting = false
        return page.next
      })
    }
  }
}
