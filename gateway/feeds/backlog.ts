const CHUNK_POSITIONS = 1024
const MAX_POSITION_BYTES = 24

/** Positions as varint triples: `seq` step, size, and age step in seconds. About three bytes each. */
export interface Chunk {
  /** The `seq` and second that the first step starts from. `afterSeq` also names the chunk. */
  afterSeq: number
  afterSecond: number
  lastSeq: number
  lastSecond: number
  count: number
  length: number
  bytes: Uint8Array
}

class Cursor {
  chunk = 0
  offset = 0
  seq = 0
  size = 0
  second = 0

  copyFrom(other: Cursor): this {
    this.chunk = other.chunk
    this.offset = other.offset
    this.seq = other.seq
    this.second = other.second
    return this
  }

  /** Moves onto the next position, if there is one. */
  step(chunks: readonly Chunk[]): boolean {
    let chunk = chunks[this.chunk]
    if (chunk && this.offset === chunk.length && this.chunk + 1 < chunks.length) {
      chunk = chunks[++this.chunk]
      this.offset = 0
    }
    if (!chunk || this.offset === chunk.length) return false
    if (this.offset === 0) {
      this.seq = chunk.afterSeq
      this.second = chunk.afterSecond
    }
    this.seq += this.varint(chunk.bytes)
    this.size = this.varint(chunk.bytes)
    this.second += this.varint(chunk.bytes)
    return true
  }

  private varint(bytes: Uint8Array): number {
    const first = bytes[this.offset++] as number
    if (first < 128) return first
    let value = first & 127
    for (let scale = 128; ; scale *= 128) {
      const byte = bytes[this.offset++] as number
      value += (byte & 127) * scale
      if (byte < 128) return value
    }
  }
}

const scout = new Cursor()

/**
 * Which of one origin's entries a feed has yet to finish with. It holds positions only: the entries stay in the log.
 * A position of size 0 is best effort (QoS 0) and does not count against the buffer's limits.
 */
export class Backlog {
  /** Positions that must be delivered, and their entries' size. */
  count = 0
  bytes = 0
  bestEffortCount = 0
  /** All but the last are full and never change again. */
  readonly chunks: Chunk[]
  private readonly front = new Cursor()

  constructor(chunks: Chunk[] = []) {
    this.chunks = chunks
    for (const cursor = new Cursor(); cursor.step(chunks); ) this.tally(cursor.size, 1)
  }

  get empty(): boolean {
    return this.count + this.bestEffortCount === 0
  }

  push(seq: number, size: number, enteredMs: number): void {
    let chunk = this.chunks[this.chunks.length - 1]
    const second = Math.max(Math.ceil(enteredMs / 1000), chunk?.lastSecond ?? Number.NEGATIVE_INFINITY)
    if (!chunk || chunk.count === CHUNK_POSITIONS) {
      if (chunk) chunk.bytes = chunk.bytes.slice(0, chunk.length)
      const afterSeq = seq - 1
      const bytes = new Uint8Array(64)
      chunk = { afterSeq, afterSecond: second, lastSeq: afterSeq, lastSecond: second, count: 0, length: 0, bytes }
      this.chunks.push(chunk)
    }
    if (chunk.length + MAX_POSITION_BYTES > chunk.bytes.length) {
      const grown = new Uint8Array(chunk.bytes.length * 2 + MAX_POSITION_BYTES)
      grown.set(chunk.bytes)
      chunk.bytes = grown
    }
    writeVarint(chunk, seq - chunk.lastSeq)
    writeVarint(chunk, size)
    writeVarint(chunk, second - chunk.lastSecond)
    chunk.lastSeq = seq
    chunk.lastSecond = second
    chunk.count++
    this.tally(size, 1)
  }

  oldest(): { seq: number; enteredMs: number } | undefined {
    return scout.copyFrom(this.front).step(this.chunks) ? { seq: scout.seq, enteredMs: scout.second * 1000 } : undefined
  }

  /** At most `limit` positions past `after`. */
  list(after: number, limit: number): number[] {
    const seqs: number[] = []
    scout.copyFrom(this.front)
    while (scout.chunk + 1 < this.chunks.length && (this.chunks[scout.chunk] as Chunk).lastSeq <= after) {
      scout.chunk++
      scout.offset = 0
    }
    while (seqs.length < limit && scout.step(this.chunks)) if (scout.seq > after) seqs.push(scout.seq)
    return seqs
  }

  /** Forgets every position up to `through`. */
  trim(through: number): void {
    const { front, chunks } = this
    if (through >= (chunks.at(-1)?.lastSeq ?? 0)) {
      this.count = this.bytes = this.bestEffortCount = chunks.length = front.chunk = front.offset = 0
      return
    }
    while (scout.copyFrom(front).step(chunks) && scout.seq <= through) {
      this.tally(scout.size, -1)
      front.copyFrom(scout)
    }
    if (front.chunk > 0) chunks.splice(0, front.chunk)
    front.chunk = 0
  }

  /** Forgets the best-effort positions up to `through` that nothing else comes before. */
  trimBestEffort(through: number): void {
    let last = 0
    for (scout.copyFrom(this.front); scout.step(this.chunks) && scout.size === 0 && scout.seq <= through; )
      last = scout.seq
    if (last > 0) this.trim(last)
  }

  /** The positions up to `through`, as a backlog of their own. */
  upTo(through: number): Backlog {
    const kept = new Backlog()
    for (const cursor = new Cursor().copyFrom(this.front); cursor.step(this.chunks) && cursor.seq <= through; ) {
      kept.push(cursor.seq, cursor.size, cursor.second * 1000)
    }
    return kept
  }

  /** The positions of both, as a backlog of their own. */
  union(other: Backlog): Backlog {
    const all = new Backlog()
    const [mine, theirs] = [new Cursor().copyFrom(this.front), new Cursor().copyFrom(other.front)]
    let [hasMine, hasTheirs] = [mine.step(this.chunks), theirs.step(other.chunks)]
    while (hasMine || hasTheirs) {
      const { seq, second } = hasMine && (!hasTheirs || mine.seq <= theirs.seq) ? mine : theirs
      const [isMine, isTheirs] = [hasMine && mine.seq === seq, hasTheirs && theirs.seq === seq]
      all.push(seq, Math.max(isMine ? mine.size : 0, isTheirs ? theirs.size : 0), second * 1000)
      if (isMine) hasMine = mine.step(this.chunks)
      if (isTheirs) hasTheirs = theirs.step(other.chunks)
    }
    return all
  }

  withoutBestEffort(): Backlog {
    if (this.bestEffortCount === 0) return this
    const kept = new Backlog()
    for (const cursor = new Cursor().copyFrom(this.front); cursor.step(this.chunks); ) {
      if (cursor.size > 0) kept.push(cursor.seq, cursor.size, cursor.second * 1000)
    }
    return kept
  }

  private tally(size: number, sign: 1 | -1): void {
    if (size === 0) this.bestEffortCount += sign
    else this.count += sign
    this.bytes += sign * size
  }
}

function writeVarint(chunk: Chunk, value: number): void {
  let rest = value
  for (; rest >= 128; rest = Math.floor(rest / 128)) chunk.bytes[chunk.length++] = (rest % 128) + 128
  chunk.bytes[chunk.length++] = rest
}
