/**
 * A session's QoS 2 packet ids come from one small block, so that a gateway that takes over blind can release them all.
 * Each version of a session has a block of its own: a client that goes back and forth between two during a partition
 * would otherwise take one's new message for a repeat of the other's.
 */
export const QOS2_BLOCK_IDS = 64
export const QOS2_BLOCKS = 509
export const FIRST_QOS1_ID = QOS2_BLOCKS * QOS2_BLOCK_IDS + 1
export const LAST_PACKET_ID = 0xffff

export function firstIdOf(block: number): number {
  return block * QOS2_BLOCK_IDS + 1
}

/** The block for the version with that key, other than `taken`. */
export function blockFor(key: string, taken?: number): number {
  let block = 0
  for (let index = 0; index < key.length; index++) block = (block * 131 + key.charCodeAt(index)) % QOS2_BLOCKS
  return block === taken ? (block + 1) % QOS2_BLOCKS : block
}
