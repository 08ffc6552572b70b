import { hashText } from '../../base/text-hash.ts'

/** About 70 minutes. The archive keeps a digest for each such bucket of time, so comparing two reads no record. */
export const BUCKET_MS = 2 ** 22

/** Equal for two sets of records only if they are the same, as good as certainly. */
export interface Digest {
  count: number
  /** The sum of the records' hashes, modulo 2^32. */
  hash: number
}

/** The buckets from `first` up to and not including `end`, in groups of 2^`shift`. */
export interface DigestQuery {
  first: number
  end: number
  shift: number
}

export interface GroupDigest extends Digest {
  group: number
}

export function bucketOf(timeMs: number): number {
  return Math.floor(timeMs / BUCKET_MS)
}

/** Part of the archive's format. */
export function hashOf(time: number, origin: string, seq: number): number {
  return hashText(`${time}/${seq}/${origin}`)
}

/** Counts a record in, or with a `sign` of -1 out. */
export function tally(digest: Digest, hash: number, sign: 1 | -1 = 1): void {
  digest.count += sign
  digest.hash = (digest.hash + sign * hash) >>> 0
}

export function areEqual(a: Digest, b: Digest | undefined): boolean {
  return a.count === b?.count && a.hash === b.hash
}
