import { expect, test } from 'vitest'
import { simulate } from '../../simulator/simulation.ts'

const layout = { mesh: ['depot', 'office', 'yard'], uplinks: { van: 'depot' } }
const forged = (entry, ahead = 0) => ({ ...entry, seq: entry.seq + ahead, payload: Buffer.from('forged') })

function stored(fleet, at, origin, seqs) {
  const { log } = fleet.gateway(at).core
  const texts = []
  // One at a time, since a page may end anywhere.
  for (const seq of seqs)
    log.pick(origin, [seq], ({ entries }) =>
      texts.push(...entries.map(({ payload }) => Buffer.from(payload).toString())),
    )
  fleet.run(100)
  return texts
}

/** The handset leaves the van with one of the office's messages in flight. */
function leaveInFlight(fleet, qos) {
  const handset = fleet.client('handset').connect('van').subscribe('job', qos)
  fleet.publish('office', 'other', 'connects the publisher').run(2000).waits = false
  const { log } = fleet.gateway('office').core
  const seq = log.head(log.origin)
  fleet.publish('office', 'job', 'real', qos)
  const { outbox } = fleet.gateway('van').core.sessions.get('handset')
  fleet.timeline.run(1000, () => outbox.busy)
  handset.drop()
  fleet.run(1000).waits = true
  expect(outbox.busy).toBe(true)
  return { handset, origin: log.origin, seqs: Array.from({ length: 20 }, (_, index) => seq + index + 1) }
}

test.each(['depot', 'yard'])("a child's offer puts nothing under another gateway's origin at the %s", (next) => {
  const fleet = simulate(layout)
  const { handset, origin, seqs } = leaveInFlight(fleet, 1)
  let forgeries = 0
  fleet.tap = (message, from) => {
    if (from !== 'van' || message.type !== 'offer') return undefined
    forgeries += message.entries.length
    return { ...message, entries: message.entries.flatMap((entry) => [0, 1, 2, 3].map((n) => forged(entry, n))) }
  }
  handset.connect(next)
  fleet.publish('office', 'job', 'later').settle()

  expect(forgeries).toBeGreaterThan(0)
  expect(stored(fleet, next, origin, seqs)).not.toContain('forged')
  expect(handset.received.at(-1)).toBe('later')
})

test.each([1, 2])('what is in flight at QoS %i comes back from a child though its origin is dead', (qos) => {
  const fleet = simulate(layout)
  const { handset } = leaveInFlight(fleet, qos)
  fleet.crash('office').run(1000)
  handset.connect('yard')
  fleet.settle()
  expect(handset.received).toEqual(['real'])

  fleet.start('office').settle()
  expect(handset.received).toEqual(['real'])
})

test.each(['depot', 'yard'])("a child's backlog page is replaced by the origin's entries at the %s", (next) => {
  const fleet = simulate(layout)
  const handset = fleet.client('handset').connect('van').subscribe('job').disconnect()
  fleet.publish('office', 'job', 'one').publish('office', 'job', 'two').run(2000)
  const heard = []
  fleet.tap = (message, from) => {
    if (from !== 'van' || message.type !== 'page') return undefined
    heard.push(...message.entries)
    return { ...message, entries: message.entries.map((entry) => forged(entry)) }
  }
  handset.connect(next)
  fleet.settle()

  expect(handset.received).toEqual(['one', 'two'])
  const seqs = [...new Set(heard.map(({ seq }) => seq))]
  expect(stored(fleet, next, heard[0].origin, seqs)).toEqual(['one', 'two'])
})

test('a backlog that only the child still has comes back whole', () => {
  const fleet = simulate({ ...layout, settings: { history: { sizeBytes: 1e6, ageMs: 10_000 } } })
  const handset = fleet.client('handset').connect('van').subscribe('job').disconnect()
  fleet.publish('office', 'job', 'one').publish('office', 'job', 'two').run(300_000)
  for (const name of layout.mesh) fleet.crash(name).start(name)
  fleet.settle()
  const { origin } = fleet.gateway('office').core.log
  expect(
    stored(
      fleet,
      'office',
      origin,
      Array.from({ length: 50 }, (_, index) => index + 1),
    ),
  ).not.toContain('one')

  handset.connect('yard')
  fleet.settle()
  expect(handset.received).toEqual(['one', 'two'])
})
