import type { Identity } from '../../sessions/identity.ts'
import { clientKey } from './directory.ts'
import type { Ownership } from './ownership.ts'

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
  private readonly byKey = new Map<string, Hint>()

  of(client: Identity): Hint {
    return this.byKey.get(clientKey(client)) ?? { leads: [] }
  }

  add(client: Identity, hint: Partial<Hint>): void {
    const held = this.of(client)
    this.delete(client)
    this.byKey.set(clientKey(client), { ...held, ...hint, leads: [...new Set([...held.leads, ...(hint.leads ?? [])])] })
    if (this.byKey.size > MAX_HINTS) this.byKey.delete(this.byKey.keys().next().value as string)
  }

  delete(client: Identity): void {
    this.byKey.delete(clientKey(client))
  }
}
