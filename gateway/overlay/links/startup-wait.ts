import type { Sessions } from '../../sessions/sessions.ts'
import type { OverlayPorts } from '../ports.ts'
import type { Network } from './network.ts'
import type { Peer } from './peer.ts'

/** After this long, a peer that has not linked up is taken to be down. */
export const STARTUP_MS = 3000
const PROBE_MS = 500

type Ports = Pick<OverlayPorts, 'clock'>

/** A gateway that has just started does not know where its clients have gone. For a moment it waits to be told. */
export class StartupWait {
  private readonly waiters = new Set<() => void>()
  private readonly recoveryWaiters: (() => void)[] = []
  private over = false
  /** A gateway that starts with no peers cannot tell when all have linked. */
  private awaitsStrangers = false
  private hasInherited = false

  constructor(
    private readonly ports: Ports,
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
    this.awaitsStrangers = this.network.peers.size === 0
    this.ports.clock.after(STARTUP_MS, () => {
      this.awaitsStrangers = false
      this.finish()
      if (this.hasInherited) this.settleOrphans()
    })
    this.check()
    this.whenLinked(STARTUP_MS, () => this.settleOrphans())
  }

  /** A member that links up late may bring more of them. */
  willsRecovered(): void {
    if (this.awaitsStrangers) this.hasInherited = true
    else if (this.over) this.settleOrphans()
  }

  whenLinked(maxWaitMs: number, action: (waitedMs: number) => void): void {
    if (this.over) {
      action(0)
      return
    }
    const { clock } = this.ports
    const sinceMs = clock.monotonicMs()
    const waiter = (): void => {
      cancel()
      if (this.waiters.delete(waiter)) action(clock.monotonicMs() - sinceMs)
    }
    const cancel = clock.after(maxWaitMs, waiter)
    this.waiters.add(waiter)
  }

  /** Calls back once the members that are linked have given back what this gateway may have lost. */
  whenRecovered(action: () => void): void {
    if (this.isRecovering()) this.recoveryWaiters.push(action)
    else action()
  }

  check(): void {
    if (this.recoveryWaiters.length > 0 && !this.isRecovering())
      for (const action of this.recoveryWaiters.splice(0)) action()
    const hasTold = (peer: Peer): boolean => peer.kind === 'backbone' || (peer.synced && !peer.owesRecovery)
    if (!this.over && [...this.network.peers.values()].every(hasTold)) this.finish()
  }

  private isRecovering(): boolean {
    return this.network.upPeers().some((peer) => peer.owesRecovery)
  }

  private settleOrphans(): void {
    const { network, sessions } = this
    for (const client of sessions.orphanedWills()) network.broadcast({ type: 'probe', client })
    if (network.upPeers().length === 0) sessions.publishOrphanedWills()
    else this.ports.clock.after(PROBE_MS, () => sessions.publishOrphanedWills())
  }

  private finish(): void {
    this.over = true
    for (const waiter of [...this.waiters]) waiter()
  }
}
