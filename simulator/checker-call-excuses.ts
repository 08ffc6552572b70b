import type { Ground } from './checker-excuses.ts'

/** What the checks in `strands/calls/` let pass. */
export const CALL_EXCUSES = {
  'call: all its hearers died': 'out of reach',
  'call: late, out of reach': 'out of reach',
  'call: doubled, its hearers out of reach': 'out of reach',
  "call: its room's radio out of reach": 'out of reach',
  'call: clock jumped, and a gateway was down': 'out of reach',
  'call: rang while cut off from its answer': 'out of reach',
  'rule: acted again, cut off from the first time': 'out of reach',
  'rule: newest state out of reach': 'out of reach',
} as const satisfies Record<string, Ground>
