/**
 * A run is entries of one origin, encoded end to end in order of `seq`. Each starts with its length and its `seq`,
 * which is all that the database needs to know of it.
 */
export const SEQ_OFFSET = 4
/** The running time at which it entered, from which a salvage can tell how far that had got. */
export const ENTERED_OFFSET = 20

export interface Framed {
  seq: number
  bytes: Uint8Array
}

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
}

export function splitRun(run: Uint8Array): Framed[] {
  const view = viewOf(run)
  const frames: Framed[] = []
  for (let at = 0; at < run.length; at += view.getUint32(at, true)) {
    frames.push({ seq: view.getFloat64(at + SEQ_OFFSET, true), bytes: run.subarray(at, at + view.getUint32(at, true)) })
  }
  return frames
}

export function joinRun(parts: readonly Uint8Array[]): Uint8Array {
  const run = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0))
  let at = 0
  for (const part of parts) {
    run.set(part, at)
    at += part.length
  }
  return run
}

export interface Row {
  first: number
  last: number
  count: number
  bytes: Uint8Array
}

/** Cuts a run into rows of at most `rowBytes`, or of one entry if that is larger. */
export function rowsOf(run: Uint8Array, rowBytes: number): Row[] {
  const view = viewOf(run)
  const rows: Row[] = []
  for (let at = 0; at < run.length; ) {
    const start = at
    let count = 0
    let last: number
    do {
      last = view.getFloat64(at + SEQ_OFFSET, true)
      at += view.getUint32(at, true)
      count++
    } while (at < run.length && at + view.getUint32(at, true) - start <= rowBytes)
    rows.push({ first: view.getFloat64(start + SEQ_OFFSET, true), last, count, bytes: run.subarray(start, at) })
  }
  return rows
}
