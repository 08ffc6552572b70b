import { closeSync, openSync } from 'node:fs'
import { join } from 'node:path'

const NAME = 'control.sock'
/** Linux has room for 108 bytes and macOS for 104, with the closing NUL. A longer path is silently cut short. */
const MAX_PATH_BYTES = 103

/** A path to a data folder's control socket that fits in a socket address. It is good until `release`. */
export function socketPath(folder: string): { path: string; release(): void } {
  const path = join(folder, NAME)
  if (Buffer.byteLength(path) <= MAX_PATH_BYTES) return { path, release: () => {} }
  const descriptor = openSync(folder, 'r')
  return { path: `/proc/self/fd/${descriptor}/${NAME}`, release: () => closeSync(descriptor) }
}
