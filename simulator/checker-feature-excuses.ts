import type { Ground } from './checker-excuses.ts'

/** What the checks in `strands/` let pass. */
export const FEATURE_EXCUSES = {
  'feature: loss told in a gap notice': 'term',
  'expiry: sent again after its end': 'term',
  'past: history limit told': 'term',
  'past: close in time, by clocks that differ': 'term',

  'retained: session split': 'out of reach',
  'retained: site out of reach at the SUBSCRIBE': 'out of reach',
  'will: session split': 'out of reach',
  'will: gateway down before it had saved': 'out of reach',
  'expiry: session split': 'out of reach',
  'expiry: held out of reach': 'out of reach',
  'expiry: time away began again at a restart': 'out of reach',
  'expiry: relay waited for a broken link': 'out of reach',
  'share: gateway down before it had saved': 'out of reach',
  'past: session split': 'out of reach',
  'past: origin out of reach at the SUBSCRIBE': 'out of reach',
  'past: origin told as unreachable': 'out of reach',
  'past: gateway down before it had saved': 'out of reach',
  'past: topic forgotten by a relay that died': 'out of reach',
  'past: clock jumped, and its gateway was down': 'out of reach',
  'myLoc: session split': 'out of reach',
  'myLoc: origin out of reach at the move': 'out of reach',
  'myLoc: gateway down before it had saved': 'out of reach',
  'login: session split': 'out of reach',
} as const satisfies Record<string, Ground>
