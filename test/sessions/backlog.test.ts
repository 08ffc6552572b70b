import fc from 'fast-check'
import { expect, test } from 'vitest'
import { Backlog } from '../../gateway/feeds/backlog.ts'

const share = fc.double({ min: 0, max: 1.1, noNaN: true })
const step = fc.oneof(
  fc.record({
    // Runs that end on either side of a chunk's edge.
    push: fc.constantFrom(1, 2, 50, 1023, 1024, 1025),
    seqStep: fc.constantFrom(1, 127, 128, 2 ** 22, 2 ** 32),
    size: fc.constantFrom(0, 1, 128, 2_000_000),
    elapsedMs: fc.constantFrom(0, 1, 999, 200_000),
  }),
  fc.record({ trim: fc.oneof(share, fc.constantFrom(0.25, 0.5, 0.75, 1)) }),
  fc.record({ list: fc.constantFrom(0, 0.3, 0.5, 0.9, 1), limit: fc.constantFrom(1, 7, 1500) }),
  fc.constant({ reload: true }),
)

test('a backlog behaves as a plain array of positions', () => {
  fc.assert(
    fc.property(fc.array(step, { maxLength: 25, size: 'max' }), (steps) => {
      let backlog = new Backlog()
      let model = []
      let seq = 0
      let nowMs = 1
      const seqAtShare = (part) => model[Math.floor(part * model.length)]?.seq ?? seq

      for (const each of steps) {
        if ('push' in each) {
          for (let index = 0; index < each.push; index++) {
            seq += each.seqStep
            nowMs += each.elapsedMs
            backlog.push(seq, each.size, nowMs)
            model.push({ seq, size: each.size, enteredMs: Math.ceil(nowMs / 1000) * 1000 })
          }
        } else if ('trim' in each) {
          const through = seqAtShare(each.trim)
          backlog.trim(through)
          model = model.filter((position) => position.seq > through)
        } else if ('list' in each) {
          const after = seqAtShare(each.list)
          const past = model.map((position) => position.seq).filter((held) => held > after)
          expect(backlog.list(after, each.limit).join()).toBe(past.slice(0, each.limit).join())
        } else {
          backlog = new Backlog(
            backlog.chunks.map((chunk) => ({ ...chunk, bytes: chunk.bytes.slice(0, chunk.length) })),
          )
          backlog.trim(model[0] ? model[0].seq - 1 : seq)
        }

        const kept = model.filter(({ size }) => size > 0)
        expect(backlog).toMatchObject({
          count: kept.length,
          bestEffortCount: model.length - kept.length,
          bytes: kept.reduce((sum, { size }) => sum + size, 0),
          empty: model.length === 0,
        })
        expect(backlog.oldest()).toEqual(model[0] && { seq: model[0].seq, enteredMs: model[0].enteredMs })
        expect(backlog.chunks.length).toBeLessThanOrEqual(Math.ceil(model.length / 1024) + 1)
      }
      expect(backlog.list(0, Number.POSITIVE_INFINITY).join()).toBe(model.map((position) => position.seq).join())
    }),
    { seed: 1, numRuns: 150 },
  )
})
