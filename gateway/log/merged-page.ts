import type { Entry } from './entry.ts'
import type { Page } from './store.ts'

/** The page with those of `others` that fall before its end, each `seq` once. */
export function mergedPage(page: Page, others: readonly Entry[]): Page {
  if (others.length === 0) return page
  const bySeq = new Map(page.entries.map((entry) => [entry.seq, entry]))
  for (const entry of others) if (entry.seq <= page.through) bySeq.set(entry.seq, entry)
  return { entries: [...bySeq.values()].sort((a, b) => a.seq - b.seq), through: page.through }
}
