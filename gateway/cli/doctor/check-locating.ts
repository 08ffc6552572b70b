import type { Examination } from './examination.ts'
import type { Finding } from './finding.ts'

export async function checkLocating({ locating = [] }: Examination): Promise<Finding[]> {
  return locating.map(({ level, message, fix }) => ({
    check: 'locating',
    level: level === 'note' ? 'ok' : 'warning',
    message,
    fix,
  }))
}
