import type { Peer } from '../links/peer.ts'

/**
 * The relays on a shortest way of direct links to each member, nearest first. A member's links are known once this
 * gateway is linked to it, by a relay or not, so a chain is found one member at a time. `turn` chooses among equals.
 */
export function relayPaths(self: string, members: readonly Peer[], turn: number): Map<string, string[]> {
  const heard = new Map(members.filter(({ up, silent }) => up && !silent).map((peer) => [peer.name, peer]))
  // A link that is broken one way is missed at first by one end alone.
  const confirms = (member: string, other: string): boolean => heard.get(member)?.meshPeers.includes(other) ?? true
  const neighbours = [...heard.values()].filter(({ direct, name }) => direct && confirms(name, self))
  const paths = new Map<string, string[]>()
  for (const name of rotated(
    neighbours.map(({ name }) => name),
    turn,
  ))
    paths.set(name, [])
  for (const [relay, via] of paths) {
    for (const name of rotated(heard.get(relay)?.meshPeers ?? [], turn))
      if (name !== self && !paths.has(name) && confirms(name, relay)) paths.set(name, [...via, relay])
  }
  return paths
}

function rotated(names: readonly string[], turn: number): string[] {
  const sorted = names.toSorted()
  const start = turn % (sorted.length || 1)
  return [...sorted.slice(start), ...sorted.slice(0, start)]
}
