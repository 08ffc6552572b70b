import type { ArchiveDefinition } from '../../site/site-definition.ts'

export const DEFAULT_DAYS = 400
const DEFAULT_TOPICS = ['waypost/button/#', 'waypost/event/#', 'waypost/track/#']

/** What `archive: {}` means, for `init` and the demo to say. */
export const DEFAULT_ARCHIVE_TEXT = `Each gateway archives presses, events and routes for ${DEFAULT_DAYS} days, up to 1 GB.`

export function withDefaults({
  topics = DEFAULT_TOPICS,
  ageMs = DEFAULT_DAYS * 86_400_000,
  sizeBytes = 1e9,
}: ArchiveDefinition = {}): Required<Pick<ArchiveDefinition, 'topics' | 'ageMs' | 'sizeBytes'>> {
  return { topics, ageMs, sizeBytes }
}
