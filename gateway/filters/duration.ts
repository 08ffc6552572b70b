const unitMs = { ms: 1, s: 1000, min: 60_000, h: 3_600_000, d: 86_400_000 }

/** In the largest unit that gives a whole number. */
export function formatDuration(durationMs: number): string {
  const [unit, sizeMs] = Object.entries(unitMs).findLast(([, ms]) => durationMs % ms === 0) ?? ['ms', 1]
  return `${durationMs / sizeMs}${unit}`
}

/** Reads `500ms`, `30s`, `10min`, `1.5h` or `7d`. Undefined for anything else, a bare number included. */
export function parseDurationMs(text: string): number | undefined {
  const parts = /^(\d+(?:\.\d+)?) ?(ms|s|min|h|d)$/.exec(text)
  if (!parts) return undefined
  const durationMs = Math.round(Number(parts[1]) * unitMs[parts[2] as keyof typeof unitMs])
  return Number.isSafeInteger(durationMs) ? durationMs : undefined
}
