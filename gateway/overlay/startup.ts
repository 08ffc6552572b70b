import type { Sessions } from '../sessions/sessions.ts'
import type { Network } from './network.ts'

/** After this long, a peer that has not linked up is taken to be down. */
export const STARTUP_MS = 3000
const PROBE_MS = 500

/** A gateway that has just started does not know where its clients have gone. For a moment it waits to be told. */
export class Startup {
  private readonly waiters = new Set<() => void>()
  private over = false

  constructor(
    private readonly network: Network,
    private readonly sessions: Sessions,
  ) {
    network.on('probe', ({ client, from }) => {
      const session = sessions.get(client.id)
      if (session?.connection && session.user === client.user) network.send(from, { type: 'present', client })
    })
    network.on('present', ({ client }) => sessions.withdrawOrphanedWill(client))
  }

  /** Publishes the wills of the clients that were here when the gateway stopped, unless they have moved. */
  start(): void {
    const { network, sessions } = this
    const { clock } = network.parts
    clock.after(STARTUP_MS, () => this.finish())
    this.check()
    this.whenLinked(STARTUP_MS, () => {
      for (const client of sessions.orphanedWills()) network.circulate({ type: 'probe', client })
      if (network.upPeers().length === 0) sessions.publishOrphanedWills()
      else clock.after(PROBE_MS, () => sessions.publishOrphanedWills())
    })
  }

  whenLinked(maxWaitMs: number, action: () => void): void {
    if (this.over) {
      action()
      return
    }
    const waiter = (): void => {
      cancel()
      if (this.waiters.delete(waiter)) action()
    }
    const cancel = this.network.parts.clock.after(maxWaitMs, waiter)
    this.waiters.add(waiter)
  }

  check(): void {
    if (!this.over && [...this.network.peers.values()].every(({ kind, synced }) => synced || kind === 'backbone'))
      this.finish()
  }

  private finish(): void {
    this.over = true
    for (const waiter of [...this.waiters]) waiter()
  }
}
