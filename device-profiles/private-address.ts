import { createCipheriv } from 'node:crypto'
import { normaliseAddress } from './address.ts'

const BLOCK_BYTES = 16
const HALF_BYTES = 3

/**
 * Whether the phone or watch with this identity resolving key (bytes or hex) made this address. The key may be in
 * either byte order, because the tools that show it disagree.
 */
export function resolvesAddress(irk: Uint8Array | string, address: string): boolean {
  const key = typeof irk === 'string' ? Buffer.from(irk, 'hex') : Buffer.from(irk)
  const bytes = Buffer.from(normaliseAddress(address)?.replaceAll(':', '') ?? '', 'hex')
  const isResolvable = (bytes[0] ?? 0) >> 6 === 0b01
  if (!isResolvable || key.length !== BLOCK_BYTES) return false
  const [random, hash] = [bytes.subarray(0, HALF_BYTES), bytes.subarray(HALF_BYTES)]
  return hashOf(key, random).equals(hash) || hashOf(key.reverse(), random).equals(hash)
}

/** The function `ah` of the Bluetooth Core specification, volume 3, part H. */
function hashOf(key: Buffer, random: Buffer): Buffer {
  const block = Buffer.concat([Buffer.alloc(BLOCK_BYTES - HALF_BYTES), random])
  return createCipheriv('aes-128-ecb', key, null).update(block).subarray(-HALF_BYTES)
}
