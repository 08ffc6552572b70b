import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { temporaryFolder } from '../support/gateway-process.ts'

export const [A, B, C] = ['c4:7c:8d:6a:10:01', 'c4:7c:8d:6a:10:02', 'c4:7c:8d:6a:10:03']
export const KEY = '7475a4a77584401780ffc3ee62dd353c'
export function csv(content) {
  const file = join(temporaryFolder(), 'list.csv')
  writeFileSync(file, content)
  return file
}
