import type { Ground } from './checker-excuses.ts'

/** What the checks in `strands/calls/` let pass. A gateway must have heard from another after 0.3 s in touch. */
export const CALL_EXCUSES = {
  // Each gateway that heard the press crashed in the next 6 s.
  'call: all its hearers died': 'out of reach',
  // The carer's gateway was cut off from the press or the alert, or a link or gateway came or went meanwhile.
  'call: late, out of reach': 'out of reach',
  // The gateways that heard the press were cut off from each other, or a link or gateway came or went within seconds.
  'call: doubled, its hearers out of reach': 'out of reach',
  // The gateway of the room's radio was down or cut off, or a link or gateway came or went within seconds.
  "call: its room's radio out of reach": 'out of reach',
  // A step comes early, since the time that a gateway was off is known by its wall clock alone.
  'call: clock jumped, and a gateway was down': 'out of reach',
  // The gateway cannot have heard of the answer.
  'call: rang while cut off from its answer': 'out of reach',
  // The gateway cannot have heard of the first action, or died before it had a webhook's answer or a working disk.
  'rule: acted again, cut off from the first time': 'out of reach',
  // A member was down or cut off within 2.2 s of the message that the rule had to remember.
  'rule: newest state out of reach': 'out of reach',
} as const satisfies Record<string, Ground>
