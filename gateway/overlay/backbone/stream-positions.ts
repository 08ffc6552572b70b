import { type Frontier, joined, seqAt } from '../../log/frontier.ts'
import type { StreamPosition } from '../../sessions/handover/session-transfer.ts'
import type { Network } from '../links/network.ts'
import type { Mesh } from '../mesh/mesh.ts'
import { MeshRpc } from '../mesh/mesh-rpc.ts'
import type { OverlayPorts } from '../ports.ts'
import type { Carrier } from './carrier.ts'
import type { Exporter } from './exporter.ts'

/** A CONNACK waits for this, here and at the other site. */
const WAIT_MS = 250

type Ports = Pick<OverlayPorts, 'log' | 'retention' | 'clock'>

/** Finds where all of the site's origins stand in the stream: from their members, or else from the stream itself. */
export class StreamPositions {
  private readonly service: MeshRpc<Frontier, StreamPosition>

  constructor(
    private readonly ports: Ports,
    private readonly network: Network,
    mesh: Mesh,
    private readonly carrier: Carrier,
    exporter: () => Exporter | undefined,
  ) {
    this.service = new MeshRpc('standing', mesh, ports.clock, (frontier, reply) => {
      const own = exporter()
      if (own) own.position(frontier, reply)
      else reply()
    })
  }

  /** `done` gets nothing if the backbone failed. */
  of(frontier: Frontier, done: (position?: StreamPosition) => void): void {
    const { network } = this
    const { log, retention } = this.ports
    let position: StreamPosition = { sent: {}, after: Number.MAX_SAFE_INTEGER }
    const add = ({ sent, after }: StreamPosition): void => {
      const known = after !== undefined && position.after !== undefined
      position = {
        sent: joined(position.sent, sent),
        after: known ? Math.min(after, position.after as number) : undefined,
      }
    }
    this.service.askAll(frontier, WAIT_MS, (answers) => {
      for (const answer of answers.values()) add(answer)
      const isSpent = (origin: string): boolean =>
        network.routes.get(origin)?.gone === true && seqAt(frontier, origin) >= log.head(origin)
      const silent = [...log.origins()].filter(
        (origin) => network.isInTree(origin) && !(origin in position.sent) && !isSpent(origin),
      )
      let left = silent.length
      let failed = false
      if (left === 0) done(position)
      for (const origin of silent) {
        this.carrier.call('lastOf', { origin }, (last) => {
          failed ||= !last
          const after = last && last.seq > seqAt(frontier, origin) ? undefined : Number.MAX_SAFE_INTEGER
          // What has passed out of history may still wait to be sent, unless its gateway is gone.
          const expired = network.routes.get(origin)?.gone ? seqAt(retention.expired, origin) : 0
          add({ sent: { [origin]: Math.max(last?.seq ?? 0, expired) }, after })
          if (--left === 0) done(failed ? undefined : position)
        })
      }
    })
  }
}
