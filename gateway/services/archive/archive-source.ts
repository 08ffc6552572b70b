import type { ArchiveExtent, ArchivePage, ArchiveQuery, ArchiveRange, Slice } from '../../store/archive/archive-file.ts'
import type { OriginCoverage } from '../../store/archive/coverage.ts'
import type { DigestQuery, GroupDigest } from '../../store/archive/digests.ts'

export interface Extent extends ArchiveExtent {
  /** It changes when a damaged file is begun anew. */
  generation: number
}

export interface ArchiveSummary extends Extent {
  coverage: OriginCoverage[]
  /** The members whose archives it has yet to finish copying. */
  behind: string[]
}

/** One member's archive, as any member may read it. Each method rejects with the cause. */
export interface ArchiveSource {
  /** Nothing if the member has no archive. What it covers is there for any later call to find. */
  summary(): Promise<ArchiveSummary | undefined>
  extent(): Promise<Extent>
  search(query: ArchiveQuery): Promise<ArchivePage>
  digests(query: DigestQuery): Promise<GroupDigest[]>
  slices(range: ArchiveRange): Promise<Slice[]>
  copy(range: ArchiveRange): Promise<ArchivePage>
}
