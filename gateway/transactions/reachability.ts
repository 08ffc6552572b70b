import { gatewayOf } from '../log/origin.ts'
import type { Identity } from '../sessions/identity.ts'
import type { TransactionParts } from './parts.ts'
import { SETTLE_MS } from './verdict.ts'

/** Which gateways may know something of a transaction that this one has yet to hear. */
export class Reachability {
  /** When each origin beyond an uplink was last found out of reach. Its records take a moment to follow its return. */
  private readonly missedMs = new Map<string, number>()
  private readonly linkedMs = new Map<string, number>()

  constructor(private readonly parts: Pick<TransactionParts, 'clock' | 'mesh' | 'network' | 'overlay'>) {
    const { mesh, clock } = parts
    mesh.onLink((member) => this.linkedMs.set(member, clock.monotonicMs()))
    mesh.onUnlink((member) => this.linkedMs.delete(member))
  }

  /** A member that has not been in touch for the last few seconds. */
  absentMember(except?: ReadonlySet<string>): string | undefined {
    return this.parts.mesh.members().find((member) => !this.isInTouch(member) && !except?.has(member))
  }

  /** The origins of the tree's gateways that are not in this mesh. */
  beyondUplinks(): string[] {
    const { network } = this.parts
    const present = [...network.routes.entries()].flatMap(([origin, { gone }]) => (gone ? [] : origin))
    return present.filter((origin) => network.isInTree(origin) && !network.isInSite(origin))
  }

  /** A gateway across a broken uplink where the client has been, and so may find its session and go on. */
  absentHost(client: Identity): string | undefined {
    const { network, overlay } = this.parts
    const visits = overlay.directory.of(client)?.visits ?? {}
    const hosts = this.beyondUplinks().filter((each) => each in visits)
    const nowMs = this.parts.clock.monotonicMs()
    for (const each of hosts) if (!network.reaches(each)) this.missedMs.set(each, nowMs)
    const origin = hosts.find((each) => nowMs - (this.missedMs.get(each) ?? Number.NEGATIVE_INFINITY) < SETTLE_MS)
    return origin && gatewayOf(origin)
  }

  isInTouch(member: string): boolean {
    const { mesh, clock } = this.parts
    const linkedMs = this.linkedMs.get(member) ?? Number.POSITIVE_INFINITY
    return member === mesh.self || (mesh.isLive(member) && clock.monotonicMs() - linkedMs > SETTLE_MS)
  }
}
