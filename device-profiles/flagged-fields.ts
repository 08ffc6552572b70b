import { Frame } from './frame.ts'
import type { RawQuantities } from './reading.ts'

export type FlaggedField = [bit: number, sizeBytes: number, read?: (value: Frame) => RawQuantities]

/** For frames in which a bit of `flags` says whether each field is there. Those that are follow each other from `at`. */
export function readFlaggedFields(frame: Frame, at: number, flags: number, fields: FlaggedField[]): RawQuantities {
  const quantities: RawQuantities = {}
  let next = at
  for (const [bit, sizeBytes, read] of fields) {
    if (!((flags >> bit) & 1)) continue
    const value = new Frame(frame.bytes(next, sizeBytes))
    Object.assign(quantities, read?.(value))
    next += sizeBytes
  }
  return quantities
}
