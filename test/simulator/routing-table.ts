/** The filters that a child has asked its parent for. No port of the product shows them. */
export function routingTable(site, parent, child) {
  const { network, routing } = site.gateway(parent).core.overlay
  const peer = [...network.peers.values()].find(({ kind, name }) => kind === 'child' && name === child)
  return routing.of(peer).sender.held()
}
