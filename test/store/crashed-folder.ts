import { cpSync } from 'node:fs'
import { temporaryFolder } from '../support/gateway-process.ts'

/** Of a folder in use, it is what a power cut would leave. */
export function copyOf(folder) {
  const copy = temporaryFolder()
  cpSync(folder, copy, { recursive: true })
  return copy
}
