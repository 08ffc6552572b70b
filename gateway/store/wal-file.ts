// SQLite drops a damaged WAL without a word, so it is read here first. See sqlite.org/fileformat.html, section 4.
import type { Buffer } from 'node:buffer'
import { ReadableFile } from './salvage/readable-file.ts'

const HEADER_BYTES = 32
const FRAME_HEADER_BYTES = 24
const LITTLE_ENDIAN_MAGIC = 0x377f0682

export interface WalPosition {
  /** Changes each time SQLite starts the file again. */
  salt: string
  frames: number
}

export interface WalContents extends WalPosition {
  pageBytes: number
  /** Where in the file the last committed copy of each page is. */
  offsets: Map<number, number>
}

const saltIn = (header: Buffer): string => header.toString('hex', 16, 24)

export function walSalt(path: string): string {
  return saltIn(ReadableFile.head(path, HEADER_BYTES))
}

/** The commits that are whole, or undefined without a valid header. */
export function readWal(file: ReadableFile): WalContents | undefined {
  const header = file.read(0, HEADER_BYTES)
  const magic = header.readUInt32BE(0)
  let first = 0
  let second = 0
  const sum = (bytes: Buffer): void => {
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
    for (let at = 0; at < bytes.length; at += 8) {
      first = (first + view.getUint32(at, magic === LITTLE_ENDIAN_MAGIC) + second) >>> 0
      second = (second + view.getUint32(at + 4, magic === LITTLE_ENDIAN_MAGIC) + first) >>> 0
    }
  }
  const sumIsAt = (bytes: Buffer, at: number): boolean =>
    bytes.readUInt32BE(at) === first && bytes.readUInt32BE(at + 4) === second

  sum(header.subarray(0, 24))
  if ((magic & ~1) !== LITTLE_ENDIAN_MAGIC || !sumIsAt(header, 24)) return undefined
  const pageBytes = header.readUInt32BE(8)
  const frameBytes = FRAME_HEADER_BYTES + pageBytes
  const contents: WalContents = { salt: saltIn(header), frames: 0, pageBytes, offsets: new Map() }
  const uncommitted: [page: number, offset: number][] = []
  for (let at = HEADER_BYTES; at + frameBytes <= file.size; at += frameBytes) {
    const frame = file.read(at, frameBytes)
    sum(frame.subarray(0, 8))
    sum(frame.subarray(FRAME_HEADER_BYTES))
    if (frame.toString('hex', 8, 16) !== contents.salt || !sumIsAt(frame, 16)) break
    uncommitted.push([frame.readUInt32BE(0), at + FRAME_HEADER_BYTES])
    if (frame.readUInt32BE(4) === 0) continue
    contents.frames += uncommitted.length
    for (const [page, offset] of uncommitted.splice(0)) contents.offsets.set(page, offset)
  }
  return contents
}

/** How the WAL falls short of a position that it is known to have reached, if it does. */
export function walLoss(path: string, reached: WalPosition | undefined): string | undefined {
  const file = new ReadableFile(path)
  try {
    if (file.size === 0) return reached && 'waypost.db-wal is missing or empty'
    const contents = readWal(file)
    if (!contents) return 'waypost.db-wal has no valid header'
    const short = contents.salt === reached?.salt && contents.frames < reached.frames
    return short ? 'waypost.db-wal has lost commits' : undefined
  } finally {
    file.close()
  }
}
