import { join } from 'node:path'
import { temporaryFolder } from '../support/gateway-process.ts'

export function emptyMachine() {
  const folder = temporaryFolder()
  return { folder, configFile: join(folder, 'waypost.yaml') }
}
