/**
 * The QoS 2 packet ids that are given out on one connection come from one small block, so that a gateway that takes
 * over blind can release them all.
 */
export const QOS2_BLOCK_IDS = 64
export const QOS2_BLOCKS = 509
export const FIRST_QOS1_ID = QOS2_BLOCKS * QOS2_BLOCK_IDS + 1
export const LAST_PACKET_ID = 0xffff

export function firstIdOf(block: number): number {
  return block * QOS2_BLOCK_IDS + 1
}

export function idsOf(block: number): number[] {
  return Array.from({ length: QOS2_BLOCK_IDS }, (_, index) => firstIdOf(block) + index)
}

export function blockOf(packetId: number): number {
  return Math.floor((packetId - 1) / QOS2_BLOCK_IDS)
}

/** For a session that ends with its connection, and so has one version only. */
export function blockFor(key: string): number {
  let block = 0
  for (let index = 0; index < key.length; index++) block = (block * 131 + key.charCodeAt(index)) % QOS2_BLOCKS
  return block
}
