import fc from 'fast-check'

/** WAYPOST_FUZZ_SEED picks other inputs, and WAYPOST_FUZZ_SCALE multiplies how many. */
const scale = Number(process.env.WAYPOST_FUZZ_SCALE ?? 1)
export const rounds = (count) => ({ seed: Number(process.env.WAYPOST_FUZZ_SEED ?? 1), numRuns: count * scale })
export const timeoutMs = 60_000 * scale

const byte = fc.oneof(fc.nat(255), fc.constantFrom(0, 1, 0x7f, 0x80, 0xff))
const edit = fc.record({ at: fc.noBias(fc.nat(9999)), removed: fc.nat(2), added: fc.array(byte, { maxLength: 2 }) })

/** One of the examples, with a few bytes changed, added or removed. */
export function mutated(examples) {
  return fc
    .tuple(fc.constantFrom(...examples), fc.array(edit, { minLength: 1, maxLength: 3 }))
    .map(([example, edits]) => {
      const bytes = [...Buffer.from(example)]
      for (const { at, removed, added } of edits) bytes.splice(at % (bytes.length + 1), removed, ...added)
      return Buffer.from(bytes)
    })
}
