const DAY_MS = 86_400_000
const PERIOD_MS = 30 * DAY_MS
/** Both ways. With the period, it stays under the 825 days that Apple's devices accept. */
const MARGIN_MS = 390 * DAY_MS

export interface Validity {
  notBefore: Date
  notAfter: Date
}

/** The end is RFC 5280's value for a certificate that does not expire. */
export const ALWAYS: Validity = { notBefore: new Date(0), notAfter: new Date('9999-12-31T23:59:59Z') }

/** It changes every 30 days, which renews the certificate. A clock that may be wrong has no say. */
export function validityAt(trustedTimeMs: number | undefined): Validity {
  if (trustedTimeMs === undefined) return ALWAYS
  const startMs = Math.floor(trustedTimeMs / PERIOD_MS) * PERIOD_MS
  return { notBefore: new Date(startMs - MARGIN_MS), notAfter: new Date(startMs + PERIOD_MS + MARGIN_MS) }
}
