import type { Clock } from '../../base/clock.ts'
import type { Identity } from '../../sessions/identity.ts'
import { clientKey } from './directory.ts'
import { type Ownership, olderBy } from './ownership.ts'

const MAX_HINTS = 10_000

/** What a gateway can tell a claimant besides the versions that it holds. */
export interface Hint {
  /** An ownership that the winner did not know of. */
  rival?: Ownership
  /** Whom this gateway had asked, when it lost the session before it had it or had saved it. */
  leads: string[]
}

/** Hints by client, in memory only. Past the limit the oldest goes. */
export class ClaimHints {
  private readonly byKey = new Map<string, Hint & { addedMs: number }>()

  constructor(private readonly clock: Pick<Clock, 'monotonicMs'>) {}

  /** The rival's age is that of now. */
  of(client: Identity): Hint {
    const { rival, leads = [], addedMs = 0 } = this.byKey.get(clientKey(client)) ?? {}
    if (!rival) return { leads }
    return { rival: rival.agedMs === undefined ? rival : olderBy(rival, this.clock.monotonicMs() - addedMs), leads }
  }

  add(client: Identity, hint: Partial<Hint>): void {
    const held = this.of(client)
    this.delete(client)
    const leads = [...new Set([...held.leads, ...(hint.leads ?? [])])]
    this.byKey.set(clientKey(client), { ...held, ...hint, leads, addedMs: this.clock.monotonicMs() })
    if (this.byKey.size > MAX_HINTS) this.byKey.delete(this.byKey.keys().next().value as string)
  }

  delete(client: Identity): void {
    this.byKey.delete(clientKey(client))
  }
}
