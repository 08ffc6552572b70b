import { expect, test } from 'vitest'
import { site } from './roaming-site.ts'

/** A link keeps ten times this. */
const buffers = { messages: 20, sizeBytes: 64e6, ageMs: 86_400_000 }
const settings = { history: { sizeBytes: 2000, ageMs: 86_400_000 }, tailBytes: 1 }
const texts = Array.from({ length: 600 }, (_, index) => String(index))

/** The van publishes three times what it keeps for its uplink, just after history was last swept. */
function overflowed() {
  const fleet = site({ mesh: ['hq'], uplinks: { van: 'hq' }, settings })
  fleet.gateway('van').settings.buffers = buffers
  fleet.crash('van').start('van')
  const startMs = fleet.timeline.nowMs
  const [reader, bystander] = ['data/#', 'door/#'].map((filter) =>
    fleet.run(2000).client(filter).connect('hq', { window: 100 }).subscribe(filter).subscribe('$me/notices'),
  )
  fleet.publish('van', 'data/x', 'first').publish('van', 'door/back', 'shut')
  fleet.run(startMs + 100_100 - fleet.timeline.nowMs).cut('van')
  for (const text of texts) fleet.publish('van', 'data/x', text)
  const on = (client, prefix) =>
    client.arrivals.filter(({ topic }) => topic.startsWith(prefix)).map(({ payload }) => payload)
  const gapsOf = (client) => on(client, '$me/notices').map((notice) => JSON.parse(notice).cause)
  return { fleet, reader, bystander, gapsOf, data: () => on(reader, 'data/').slice(1) }
}

test('what an uplink has let go of and the log still holds arrives with no gap', () => {
  const { fleet, reader, gapsOf, data } = overflowed()
  fleet.heal().settle()
  expect(data()).toEqual(texts)
  expect(gapsOf(reader)).toEqual([])
})

test('once it has left the log, it is a gap for those who wanted it, and for nobody else', () => {
  const { fleet, reader, bystander, gapsOf, data } = overflowed()
  fleet.settle().heal().settle()
  expect(data()).toEqual(texts.slice(-200))
  expect([gapsOf(reader), gapsOf(bystander)]).toEqual([['missing'], []])
})
