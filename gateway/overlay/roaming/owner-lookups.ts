import type { Clock } from '../../base/clock.ts'
import type { Identity } from '../../sessions/identity.ts'
import type { Network } from '../links/network.ts'
import { clientKey, type Directory } from './directory.ts'

/** Other sites' records are not copied here, so the backbone is asked for a client's when it connects. */
export class OwnerLookups {
  private readonly waiting = new Map<string, { waiters: (() => void)[]; finish(): void }>()

  constructor(
    private readonly clock: Clock,
    private readonly network: Network,
    private readonly directory: Directory,
    private readonly mayRoam: (client: Identity) => boolean,
  ) {
    network.on('owner-answer', ({ client, ownership }) => {
      if (ownership) directory.hear(ownership)
      this.waiting.get(clientKey(client))?.finish()
    })
  }

  /** Calls back, in the order of the calls, once the directory has the record or `waitMs` is up. */
  lookUp(client: Identity, waitMs: number, done: () => void): void {
    const key = clientKey(client)
    if (this.waiting.get(key)?.waiters.push(done)) return
    const known = this.directory.of(client)
    // An owner in this tree would know if the session had left.
    if ((known && !known.ended && !known.isAbroad) || !this.refresh(client)) {
      done()
      return
    }
    const waiters = [done]
    const finish = (): void => {
      cancel()
      this.waiting.delete(key)
      for (const waiter of waiters) waiter()
    }
    const cancel = this.clock.after(waitMs, finish)
    this.waiting.set(key, { waiters, finish })
  }

  /** Returns whether it has asked. */
  refresh({ id, user }: Identity): boolean {
    const client = { id, user }
    const backbone = this.mayRoam(client) ? this.network.backboneOrigin() : undefined
    if (backbone !== undefined) this.network.send(backbone, { type: 'owner-request', client })
    return backbone !== undefined
  }
}
