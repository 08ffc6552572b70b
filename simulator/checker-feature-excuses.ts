import type { Ground } from './checker-excuses.ts'

/** What the checks in `strands/` let pass. */
export const FEATURE_EXCUSES = {
  // A small limit accounts for the notice.
  'feature: loss told in a gap notice': 'term',
  // The message was sent in time on a connection that then ended.
  'expiry: sent again after its end': 'term',
  // History is small, and the reader had a `history` notice.
  'past: history limit told': 'term',
  // A clock has jumped, and two gateways' messages are under 0.3 s apart. Their order cannot be known.
  'past: close in time, by clocks that differ': 'term',

  // A member is dead for good and has not been removed, and the client was told `in-doubt` or `unknown`. Or the
  // client of a vital reaction was, and the run ends within the time limit.
  'tx: waits for a member that never returns': 'out of reach',
  // A member that the transaction was used at is destroyed before it is all out. Its messages come once more.
  'tx: committed again by another member': 'out of reach',
  // A job comes after it was consumed, and the worker's session was split or its gateway went down in between.
  'hold: consumed out of reach': 'out of reach',
  // A conversation misses an event or outlives its cancel, and the agent's session was split before.
  'agents: session split': 'out of reach',
  // A retained message never comes.
  'retained: session split': 'out of reach',
  // Another site's retained message is stale or missing.
  'retained: site out of reach at the SUBSCRIBE': 'out of reach',
  // A will is lost or late.
  'will: session split': 'out of reach',
  // A will comes after a DISCONNECT or takeover in its gateway's last second.
  'will: gateway down before it had saved': 'out of reach',
  // `sessionPresent` is wrong, or a message expires although its reader is there.
  'expiry: session split': 'out of reach',
  // A message outlives its expiry in a gateway that was down, or on a broken link.
  'expiry: held out of reach': 'out of reach',
  // A session outlives its expiry by the time until its gateway's start.
  'expiry: time away began again at a restart': 'out of reach',
  // A message had under 3 s left, and its origin had a link down, for which a relay waits that long.
  'expiry: relay waited for a broken link': 'out of reach',
  // A message at QoS 1 goes to a second member.
  'share: gateway down before it had saved': 'out of reach',
  // A message from before its group's gateway was replaced goes to a second member, whose replica did not know of it.
  'share: group formed again from replicas': 'out of reach',
  // The past is repeated, disordered or too long.
  'past: session split': 'out of reach',
  // The past is too long or disordered, since that origin's live messages begin earlier.
  'past: origin out of reach at the SUBSCRIBE': 'out of reach',
  // A notice names the missing message's origin.
  'past: origin told as unreachable': 'out of reach',
  // The session was split, and the past never comes.
  'past: gateway down before it had saved': 'out of reach',
  // The origin's site was out of reach, and a gateway had crashed just after the message was published.
  'past: topic forgotten by a relay that died': 'out of reach',
  // The age or order is wrong, and that gateway is the message's origin or had the session.
  'past: clock jumped, and its gateway was down': 'out of reach',
  // An alarm of an old place comes, or a blackout has a `moves` notice.
  'myLoc: session split': 'out of reach',
  // An alarm of an old place was published before the move.
  'myLoc: origin out of reach at the move': 'out of reach',
  // A location report of its last second is lost.
  'myLoc: gateway down before it had saved': 'out of reach',
  // A login is refused.
  'login: session split': 'out of reach',
} as const satisfies Record<string, Ground>
