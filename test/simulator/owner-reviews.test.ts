import { EventEmitter } from 'node:events'
import { expect, test } from 'vitest'
import { SiteRoaming } from '../../gateway/overlay/backbone/site-roaming.ts'

const client = { id: 'handset', user: 'staff-ann' }
const resume = { cleanStart: false, expiryMs: 60_000 }

function site() {
  const timers = new Set<() => void>()
  const after = (_ms, action) => {
    timers.add(action)
    return () => timers.delete(action)
  }
  const calls = []
  const carrier = {
    reach: {},
    events: new EventEmitter(),
    call: (name, question, done) => calls.push({ name, question, done }),
  }
  const terms = { roams: () => true }
  const clock = { after, monotonicMs: () => 0, soon: (action) => after(0, action) }
  const network = { origin: 'oak', isInTree: (origin) => origin === 'oak' }
  const sessions = { get: () => undefined, values: () => [], retired: new Map() }
  const roaming = new SiteRoaming(
    {
      clock,
      network,
      carrier,
      terms,
      sessions,
      roaming: { events: new EventEmitter(), isSeeking: () => false, retiredSessions: { of: () => [] } },
      directory: { of: () => undefined },
    },
    { channel() {}, onUnlink() {} },
  )
  const tick = () => {
    for (const action of [...timers]) if (timers.delete(action)) action()
  }
  return { roaming, carrier, terms, calls, tick }
}

test('owner records are still reviewed after one client has overfilled its queue', () => {
  const { roaming, calls, tick } = site()
  for (let count = 0; count < 9; count++) roaming.arrive(client, resume, 1000, () => {})
  tick()
  while (calls.length > 0) calls.shift().done({ revision: 0 })
  roaming.ended({ id: 'other', user: 'staff-bob' })
  tick()
  expect(calls.map(({ question }) => question.client.id)).toContain('other')
})

test('a clean start is forgotten once its user is no longer shared', () => {
  const { roaming, carrier, terms, calls } = site()
  carrier.reach = undefined
  roaming.arrive(client, { ...resume, cleanStart: true }, 1000, () => {})
  terms.roams = () => false
  carrier.reach = {}
  roaming.reviewAll()
  terms.roams = () => true
  roaming.arrive(client, resume, 1000, () => {})
  calls.shift().done({ revision: 1, ownerRecord: { owner: 'elm', parcels: [] } })
  calls.pop().done('listed')
  expect(calls.pop().question.handoverRequest.wipe).toBe(false)
})
