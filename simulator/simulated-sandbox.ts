import type { Sandbox } from '../gateway/rules/active/sandbox.ts'
import { loadQuickJs } from '../gateway/services/sandbox/quickjs-sandbox.ts'

const CALL_MS = 0.5
/** Loaded ahead, since nothing in a run may wait for real time. */
const quickJs = await loadQuickJs(false)

/** The real sandbox, in which every call takes the same simulated time. It cannot be loaded again, so no code may break it. */
export const simulatedSandbox: Sandbox = {
  isBroken: false,
  run(call) {
    // Every simulation makes the same ids.
    const outcome = quickJs.run({ ...call, subscription: call.subscription + call.code })
    if (quickJs.isBroken) throw new Error(`The code has broken the simulator's sandbox: ${JSON.stringify(outcome)}`)
    return { ...outcome, tookMs: CALL_MS }
  },
}
