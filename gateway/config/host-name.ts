import { createHash } from 'node:crypto'

const MAX_STEM = 40

/** A gateway's name as one DNS label. Names that differ give labels that differ. */
export function labelOf(name: string): string {
  const stem = name
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, MAX_STEM)
    .replace(/^-|-$/g, '')
  if (stem === name) return stem
  return `${stem || 'gateway'}-${createHash('sha256').update(name).digest('hex').slice(0, 6)}`
}

/** Apart from the machine's own `.local` name, which belongs to Avahi. */
export function mdnsHostOf(name: string): string {
  return `waypost-${labelOf(name)}.local`
}
