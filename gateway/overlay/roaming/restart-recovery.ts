import type { StoredRecords } from '../../log/stored-records.ts'
import type { Identity } from '../../sessions/identity.ts'
import type { Sessions } from '../../sessions/sessions.ts'
import type { WillChange } from '../../sessions/wills.ts'
import type { LinkWatcher, Network } from '../links/network.ts'
import type { Peer } from '../links/peer.ts'
import type { StartupWait } from '../links/startup-wait.ts'
import type { Mesh } from '../mesh/mesh.ts'
import type { OverlayPorts } from '../ports.ts'
import type { Directory } from './directory.ts'
import type { Roaming } from './roaming.ts'
import type { SessionReplicas } from './session-replicas.ts'
import { WillReplicas } from './will-replicas.ts'

/** Acknowledgements are saved once a second, so a copy from shortly before the last commit may know more than it. */
const DRIFT_MS = 2000

interface Parts {
  directory: Directory
  copies: SessionReplicas
  roaming: Roaming
  sessions: Sessions
  startup: StartupWait
  mesh: Mesh
}

/** What a member that has started has yet to be given back. */
interface Owed {
  copies: Identity[]
  wills: WillChange[]
}

type Ports = Pick<OverlayPorts, 'clock' | 'journal'>

/**
 * A gateway that died while its disk failed starts with older sessions and wills than the other members know of. So after
 * each start it asks for those back, and sends a member no copy of its own until that one has answered.
 */
export class RestartRecovery implements LinkWatcher {
  /** Running time goes on from the last commit. */
  private readonly lastCommitMs: number
  private readonly wills: WillReplicas
  private readonly owed = new Map<Peer, Owed>()
  /** By client id: when the change to its will was made that has been taken back. Every member returns the same. */
  private readonly willsTakenMs = new Map<string, number>()

  constructor(
    ports: Ports,
    private readonly network: Network,
    private readonly parts: Parts,
    records: StoredRecords,
  ) {
    const { directory, copies, roaming, sessions, startup } = parts
    const wills = new WillReplicas(network, sessions.wills, ports.journal, records)
    this.wills = wills
    this.lastCommitMs = ports.clock.monotonicMs()
    network.on('recover', ({ holder, lastCommitMs }, peer) => {
      this.owed.set(peer, {
        copies: copies.takenAfter(holder, lastCommitMs - DRIFT_MS),
        wills: [...wills.takeOut(holder).filter(({ atMs }) => atMs > lastCommitMs), ...this.formerWills(peer)],
      })
      peer.wake()
    })
    network.on('recovered-copy', ({ copy, ownership }) => {
      if (ownership) directory.hear(ownership)
      roaming.recover(copy)
    })
    network.on('recovered-will', ({ change }) => this.takeWill(change))
    network.on('recovered', (_, peer) => {
      peer.recovered = true
      wills.tellAll(peer)
      peer.wake()
      if (this.willsTakenMs.size > 0) startup.willsRecovered()
      startup.check()
    })
  }

  up(peer: Peer): void {
    const { lastCommitMs } = this
    if (peer.owesRecovery) peer.send({ type: 'recover', holder: this.network.origin, lastCommitMs })
    else if (peer.kind === 'mesh') this.wills.tellAll(peer)
  }

  /** The wills left at a gateway that has been removed pass to the members, each to one. */
  routesChanged(): void {
    const { network, wills } = this
    const removed = [...wills.holders()].filter(
      (holder) => network.routes.get(holder)?.gone && !network.peerFor(holder),
    )
    const changes = removed.flatMap((holder) => wills.takeOut(holder))
    const own = changes.filter(({ client, will }) => will && this.parts.mesh.owns(`will ${client.id}`))
    for (const change of own) this.takeWill(change)
    if (own.length > 0) this.parts.startup.willsRecovered()
  }

  down(peer: Peer): void {
    this.owed.delete(peer)
    this.wills.down(peer)
  }

  pump(peer: Peer): void {
    const owed = this.owed.get(peer)
    if (!owed) return
    const { copies, directory } = this.parts
    while (peer.writable && owed.copies.length > 0) {
      const copy = copies.of(owed.copies.pop() as Identity)
      if (copy) peer.send({ type: 'recovered-copy', copy, ownership: directory.of(copy) })
    }
    while (peer.writable && owed.wills.length > 0)
      peer.send({ type: 'recovered-will', change: owed.wills.pop() as WillChange })
    if (owed.copies.length + owed.wills.length > 0) return
    this.owed.delete(peer)
    peer.send({ type: 'recovered' })
  }

  /** Those left at the gateway that this peer has replaced. */
  private formerWills(peer: Peer): WillChange[] {
    const { network, wills } = this
    const former = [...wills.holders()].filter((holder) => network.peerFor(holder) === peer && !network.reaches(holder))
    return former.flatMap((holder) => wills.takeOut(holder))
  }

  private takeWill(change: WillChange): void {
    const { id } = change.client
    const { sessions } = this.parts
    // A client that is back has left a newer will, or none.
    if (sessions.get(id)?.connection) return
    if (change.atMs <= (this.willsTakenMs.get(id) ?? 0)) return
    this.willsTakenMs.set(id, change.atMs)
    sessions.wills.recover(change)
  }
}
