import { decodeValue } from '../store/value-codec.ts'

/** Room for the deepest condition that the default limits let a client write. */
const MAX_DEPTH = 512
const MAX_ITEMS = 1_000_000

const Major = { bytes: 2, text: 3, array: 4, map: 5, tag: 6 } as const

/**
 * Decodes CBOR from a stranger: only a bounded tree of plain values. The decoder itself obeys tags, with which a few
 * bytes can make cycles, huge numbers or lasting changes to the decoder.
 */
export function decodePlainValue(bytes: Uint8Array): unknown {
  /** How many items each open array or map still lacks. */
  const lacking = [1]
  let at = 0
  for (let items = 1; lacking.length > 0; items++) {
    if (items > MAX_ITEMS) throw new Error(`it has more than ${MAX_ITEMS} values`)
    if (lacking.length > MAX_DEPTH) throw new Error(`it is nested more than ${MAX_DEPTH} deep`)
    const first = bytes[at++]
    if (first === undefined) throw new Error('it is cut short')
    const [major, small] = [first >> 5, first & 31]
    if (major === Major.tag || small > 27) throw new Error('it is not plain CBOR')
    // The simple values, but for false, true, null and undefined, are references to the decoder.
    if (major === 7 && (small < 20 || small === 24)) throw new Error('it is not plain CBOR')
    let argument = small < 24 ? small : 0
    for (let left = small < 24 ? 0 : 1 << (small - 24); left > 0; left--) argument = argument * 256 + (bytes[at++] ?? 0)
    lacking.push((lacking.pop() as number) - 1)
    if (major === Major.bytes || major === Major.text) at += argument
    else if (major === Major.array || major === Major.map) lacking.push(argument * (major === Major.map ? 2 : 1))
    while (lacking.at(-1) === 0) lacking.pop()
  }
  if (at !== bytes.length) throw new Error('its length is wrong')
  return decodeValue(bytes)
}
