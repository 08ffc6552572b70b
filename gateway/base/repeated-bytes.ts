import type { Buffer } from 'node:buffer'

/** Whether two stretches of one buffer hold the same bytes. */
export function isRepeated(bytes: Buffer, first: number, second: number, length: number): boolean {
  for (let index = length - 1; index >= 0; index--) if (bytes[first + index] !== bytes[second + index]) return false
  return true
}
