import fc from 'fast-check'
import { expect, test } from 'vitest'
import { Journal } from '../../gateway/log/journal.ts'
import { Log } from '../../gateway/log/log.ts'
import { manualClock } from '../support/manual-clock.ts'

/** A log whose commits end when the test says so. Publishes are numbered in their topic. */
function logOnHeldDisk() {
  const clock = manualClock()
  const commits = []
  const store = { reserve: (after) => after + 1000, commit: (batch, done) => commits.push({ batch, done }) }
  const journal = new Journal(store, clock, { error() {}, info() {} }, () => {})
  const log = new Log(store, { origin: 'hall', heads: {} }, journal, clock)
  const [written, revealed, acknowledged] = [[], [], []]
  let published = 0
  log.watch({ revealed: ({ topic }) => revealed.push(Number(topic)) })
  return {
    clock,
    commits,
    journal,
    log,
    written,
    revealed,
    acknowledged,
    published: () => published,
    publish(count, onDurable = () => {}) {
      for (const end = published + count; published < end; published++) {
        const number = published
        log.appendDurably({ topic: `${number}`, payload: Buffer.of(), qos: 1, publisher: '' }, () => {
          acknowledged.push(number)
          onDurable()
        })
      }
      log.commitIfAmple()
    },
    endCommit(error) {
      const commit = commits.shift()
      if (commit && !error) written.push(...commit.batch.entries.map(({ topic }) => Number(topic)))
      commit?.done(error)
    },
  }
}

test('a few messages wait for others of their turn, and a flood goes to the disk at once', () => {
  const { publish, commits, clock } = logOnHeldDisk()
  publish(10)
  expect(commits).toHaveLength(0)
  publish(300)
  expect(commits.map(({ batch }) => batch.entries.length)).toEqual([310])
  clock.advance()
  expect(commits).toHaveLength(1)
})

test("a flood's next commit is under way while the last is acknowledged", () => {
  const { publish, commits, endCommit } = logOnHeldDisk()
  const underWay = new Set()
  publish(300, () => underWay.add(commits[0]?.batch.entries.length))
  publish(400)
  endCommit()
  expect([...underWay]).toEqual([400])
})

test('after a slow commit, the next takes what its publishers send in answer too', () => {
  const { publish, commits, clock, endCommit } = logOnHeldDisk()
  publish(300)
  publish(700)
  clock.advance(30)
  endCommit()
  clock.advance(2)
  publish(299)
  expect(commits).toHaveLength(0)
  publish(1)
  expect(commits.map(({ batch }) => batch.entries.length)).toEqual([1000])
})

test.each([
  [300, 10],
  [1, 0],
])('after a slow commit of %i, a lone message waits %i ms for others', (count, waitMs) => {
  const { publish, commits, clock, endCommit } = logOnHeldDisk()
  publish(count)
  clock.advance(0)
  clock.advance(30)
  endCommit()
  publish(1)
  let waitedMs = 0
  for (clock.advance(0); commits.length === 0 && waitedMs < 100; waitedMs++) clock.advance(1)
  expect(waitedMs).toBe(waitMs)
})

test('however floods, failures and hangs fall, each message is written, revealed and acknowledged, once and in order', () => {
  const step = fc.constantFrom(1, 100, 300, 'refusal', 'turn', 'second', 'commit', 'commit', 'failure')
  const property = fc.property(fc.array(step, { maxLength: 40, size: 'max' }), (steps) => {
    const disk = logOnHeldDisk()
    const shortfalls = []
    let refusals = 0
    let hasHung = false
    for (const each of [...steps, 'second', 'commit', 'second', 'commit']) {
      const before = disk.published()
      if (each === 'refusal') {
        refusals++
        disk.log.whenDurable(() => shortfalls.push(before - disk.acknowledged.length))
      } else if (each === 'turn' || each === 'second') disk.clock.advance(each === 'turn' ? 0 : 1000)
      else if (each === 'commit' || each === 'failure')
        disk.endCommit(each === 'failure' ? new Error('full') : undefined)
      else disk.publish(each)
      expect(disk.commits.length).toBeLessThan(2)
      hasHung ||= /has not finished/.test(disk.journal.problem)
      expect(disk.acknowledged).toHaveLength(disk.written.length)
      if (!hasHung) expect(disk.revealed).toHaveLength(disk.written.length)
    }
    const all = String(Array.from({ length: disk.published() }, (_, number) => number))
    expect([disk.written, disk.revealed, disk.acknowledged].map(String)).toEqual([all, all, all])
    expect(shortfalls).toEqual(Array(refusals).fill(0))
  })
  fc.assert(property, { seed: 1, numRuns: 200 })
})

test('behind a commit that hangs the rest flows on, and the disk counts as well again only after a prompt one', () => {
  const { publish, log, journal, clock, endCommit, revealed, acknowledged } = logOnHeldDisk()
  publish(1)
  clock.advance(1000)
  publish(1)
  log.appendDurably({ topic: '100', payload: Buffer.of(), qos: 1, publisher: '' })
  expect([journal.problem, revealed]).toEqual([undefined, []])
  clock.advance(1000)
  expect([journal.problem, revealed, acknowledged]).toEqual(['a write has not finished in 2 s', [0, 100], []])

  endCommit()
  expect([journal.problem, acknowledged]).toEqual(['a write has not finished in 2 s', [0]])
  clock.advance()
  endCommit()
  expect([journal.problem, revealed, acknowledged]).toEqual([undefined, [0, 100, 1], [0, 1]])
})
