import { gatewayOf } from '../../log/origin.ts'
import type { ErasedData } from '../../site/erasure/erased-data.ts'
import type { Core } from '../core.ts'
import { Eraser } from './eraser.ts'

/** Only the registry, the log and the mesh need exist yet. */
export function eraserOf(core: Core): Eraser {
  const { name, registry, log, journal, mesh, network, clock, logger } = core
  const eraser = new Eraser({
    name,
    registry,
    log,
    journal,
    mesh,
    clock,
    logger,
    members() {
      const peers = [...network.peers.values()].flatMap((peer) => (peer.kind === 'mesh' ? peer.name : []))
      return [...new Set([name, ...peers, ...registry.all('gateways').keys()])].sort()
    },
    origins: () => ({
      outsideOrigins: [...log.origins()].filter((origin) => core.overlay.isOutside(origin)),
      goneOrigins: [...log.origins()].filter((origin) => network.routes.get(origin)?.gone),
    }),
    isAbsent: (origin) => core.copyHolders.isAbsent(origin),
    isOutside: (origin) => core.overlay.isOutside(origin),
    childOf(origin) {
      const peer = network.peerFor(origin)
      return peer?.kind === 'child' ? peer.name : gatewayOf(origin)
    },
    forget: (erased) => forget(core, erased),
  })
  network.watchers.push({ routesChanged: (origins) => eraser.routesChanged([...origins]) })
  return eraser
}

function forget(
  { log, feeds, sessions, retained, tracker, devices, rules, active, overlay, transactions }: Core,
  erased: ErasedData,
): void {
  log.blankInMemory()
  feeds.dropReadAhead()
  for (const session of [...sessions.values(), ...sessions.retired.values()]) session.dropErased()
  overlay.forgetErased((prefix) => erased.hasPrefix(prefix))
  tracker.forgetTopics(retained.dropErased())
  devices.forgetErased((name) => erased.hasName(name))
  rules.forgetErased(erased)
  active.forgetErased(erased)
  transactions.forgetErased()
}
