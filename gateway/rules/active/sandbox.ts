export const MAX_STATE_BYTES = 16 << 10
export const MAX_OUTPUT_BYTES = 4 << 10
export const MAX_OUTPUTS_A_CALL = 32

/** One call of a subscription's code. All that it keeps or is given is JSON text. */
export interface Call {
  /** Calls of different subscriptions share nothing. */
  subscription: string
  code: string
  params: string
  state: string
  /** Without one, the code is only checked. */
  input?: { handler: 'onEvent' | 'onPeer'; envelope: object; text: string | null } | undefined
}

export interface Effects {
  state: string
  outputs: [kind: 'send' | 'emit', text: string][]
}

/** `mayBeStall`: it ran out of time by the clock, which a busy machine can cause as well. */
export type Outcome = { tookMs: number } & ({ effects: Effects } | { error: string; mayBeStall?: boolean })

/** Runs untrusted code within limits. A call that fails has no effects. */
export interface Sandbox {
  /** A call was cut off halfway, so another sandbox must be loaded. */
  readonly isBroken: boolean
  run(call: Call): Outcome
}

export type LoadSandbox = (done: (sandbox: Sandbox | Error) => void) => void
