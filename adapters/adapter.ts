export interface AdapterStatus {
  state: 'starting' | 'running' | 'missing'
  /** Why it is missing. */
  problem?: string
  [figure: string]: unknown
}

/** A source of observations that looks after its own hardware: it never throws, and it retries for ever. */
export interface Adapter {
  status(): AdapterStatus
  stop(): Promise<void>
}
