import type { WebhookCall } from '../../webhook-receiver.ts'
import { FLUSH_MS, type Observed, SPREAD_MS, touches } from '../observed.ts'
import { MeshState } from './mesh-state.ts'
import { type Act, CALL_RULE, DESK, OWN_RULE, PORTER, ROUND_RULE, RULE_HOOK, STEP_HOOK, type Ward } from './ward.ts'

/** A rule that heeds the order of its inputs takes each this much later at most. */
const STABLE_MS = 1200

interface RuleEvent {
  id: string
  rule: string
  key: unknown
  state?: string
  step?: number
  alert?: string
}

/** G10, of what rules do: each thing is done, once, and from the newest state. */
export function checkActions(observed: Observed, ward: Ward, calls: readonly WebhookCall[]): void {
  const mesh = new MeshState(observed, ward.members)
  const made = calls.map(({ gateway, atMs, url, key }) => ({ gateway, atMs, topic: url, id: key }))
  checkRepeats(observed, mesh, ward.acts, 0)
  // A call may repeat if its gateway goes down before it has the answer.
  checkRepeats(observed, mesh, made, SPREAD_MS)
  // The desk's own buffer and the log's history are the other checks' business.
  if (observed.evidence.smallLimits.some((limit) => limit !== 'tail')) return
  const received = observed
    .deliveries(DESK)
    .map(({ topic, atMs, payload }) => ({ topic, atMs, ...JSON.parse(payload) }))
  const events: (RuleEvent & { atMs: number })[] = received.filter(({ topic }) => topic.startsWith('waypost/event/'))
  for (const { id, rule, state, step, atMs } of events) {
    const lacks = (what: string): void => observed.report('G10 not done', atMs, `event ${id} of ${rule} had no ${what}`)
    const wasCalled = (url: string): boolean => calls.some((call) => call.url === url && call.key === id)
    const isOwn = rule === ROUND_RULE || (rule === CALL_RULE && state === 'raised')
    if (isOwn && !received.some((each) => each.topic.startsWith('calls/did/') && each.id === id)) lacks('message')
    if (rule === CALL_RULE && state === 'raised' && !wasCalled(RULE_HOOK)) lacks('webhook')
    if (step === 2 && id.endsWith('-2') && !wasCalled(STEP_HOOK)) lacks('webhook')
    if (state === 'abandoned') observed.report('G10 withdrawn', atMs, `alert ${id} was abandoned`)
  }
  checkRounds(observed, mesh, events)
}

/** Only a gateway that cannot have heard of the first time may do it again. */
function checkRepeats(observed: Observed, mesh: MeshState, acts: readonly Act[], unsureMs: number): void {
  for (const [index, { gateway, atMs, topic, id }] of acts.entries()) {
    const isKnown = (earlier: Act): boolean => {
      if (unsureMs > 0 && observed.wentDown(earlier.gateway, earlier.atMs - unsureMs, earlier.atMs + unsureMs))
        return false
      // What it did in its last moments may have reached no other member.
      if (observed.outages.wasDestroyed(earlier.gateway, earlier.atMs, earlier.atMs + SPREAD_MS)) return false
      if (earlier.gateway !== gateway)
        return (
          mesh.heardBy(earlier.gateway, gateway, earlier.atMs) < atMs ||
          !mesh.wasBroken(earlier.atMs - SPREAD_MS, atMs + SPREAD_MS)
        )
      const unsaved = touches(observed.outages.fullDisks(gateway), earlier.atMs, earlier.atMs + unsureMs)
      return !(unsaved && observed.wentDown(gateway, earlier.atMs, atMs))
    }
    const earlier = acts.slice(0, index).filter((each) => each.id === id && each.topic === topic)
    const first = earlier.find(isKnown) ?? earlier[0]
    if (!first) continue
    const where = `at ${first.gateway} at ${first.atMs.toFixed(1)} and again at ${gateway}`
    observed.report('G10 done twice', atMs, `${topic} for ${id} ${where}`, [
      !isKnown(first) && 'rule: acted again, cut off from the first time',
    ])
  }
}

/** A round's end is matched with its beginning, once that has had the time to reach every member's disk. */
function checkRounds(observed: Observed, mesh: MeshState, events: readonly RuleEvent[]): void {
  const said = observed.messages(PORTER).filter(({ confirmed, topic }) => confirmed && topic !== OWN_RULE)
  const own: RuleEvent[] = observed.deliveries(PORTER).map(({ payload }) => JSON.parse(payload))
  for (const begin of said.filter(({ topic }) => topic.endsWith('begin'))) {
    const { round } = JSON.parse(begin.payload)
    const end = said.find(({ topic, payload }) => topic.endsWith('end') && JSON.parse(payload).round === round)
    if (!end) continue
    const isUnsafe = mesh.wasBroken(begin.startMs, begin.endMs + STABLE_MS + FLUSH_MS)
    for (const [rule, found] of [
      [ROUND_RULE, events],
      ['round', own],
    ] as const) {
      if (!found.some((event) => event.rule === rule && event.key === round))
        observed.report('G10 forgotten', end.endMs, `the rule ${rule} has not matched round ${round}`, [
          isUnsafe && 'rule: newest state out of reach',
        ])
    }
  }
}
