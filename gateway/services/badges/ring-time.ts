export const DEFAULT_RING_MS = 5000
export const MAX_RING_MS = 10_000
