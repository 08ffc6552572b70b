import { expect, onTestFinished, test } from 'vitest'
import { Core } from '../../gateway/broker/core.ts'
import { defaultLimits } from '../../gateway/broker/limits.ts'
import { parseSubscriptionFilter } from '../../gateway/filters/subscription-filter.ts'
import { SystemClock } from '../../gateway/runtime/system-clock.ts'
import { SqliteStore } from '../../gateway/store/sqlite-store.ts'
import { eventually, temporaryFolder } from '../support/gateway-process.ts'

/** A core whose handset connects and subscribes in its very first turn, which no socket could be sure to do. */
async function startWithHandset(folder, { qos = 1, tailBytes, aheadMs = 0 } = {}) {
  const { store, stored } = await SqliteStore.open(folder, console)
  const clock = new SystemClock(() => store.runningMs() + aheadMs)
  const history = { sizeBytes: 1e6, ageMs: 1e6 }
  const settings = { name: 'hall', history, buffers: { ...history, messages: 100 }, limits: defaultLimits }
  const core = new Core({ ...settings, tailBytes }, { store, stored, clock, logger: console })
  const received = []
  const send = ({ retain }, { payload }) => received.push(`${Buffer.from(payload)}${retain ? ' retained' : ''}`) > 0
  const request = { id: 'handset', cleanStart: false, expiryMs: Number.POSITIVE_INFINITY }
  const { session } = core.sessions.connect(request, { window: 10, writable: true, send })
  session.subscribe(parseSubscriptionFilter('state', defaultLimits), { qos }, true)
  const crash = () => {
    clock.stop()
    return store.close()
  }
  onTestFinished(crash)
  return { core, session, received, crash, durable: () => new Promise((resolve) => core.journal.drain(resolve)) }
}

test('a retained message waits for a backlog that is still being rebuilt after a crash', async () => {
  const folder = temporaryFolder()
  const { core, session, durable, crash } = await startWithHandset(folder)
  core.sessions.disconnect(session, false)
  await durable()
  for (const body of [1, 2]) core.publish({ topic: 'state', body, qos: 1, retain: true })
  await durable()
  await crash()

  const { received } = await startWithHandset(folder)
  await eventually(() => expect(received).toHaveLength(3))
  expect(received).toEqual(['1', '2', '2 retained'])
})

test('a QoS 0 subscriber gets what left memory while its feed was catching up, and nothing from before twice', async () => {
  const folder = temporaryFolder()
  // As after a power cut, the next start's running time is behind this one's.
  const before = await startWithHandset(folder, { qos: 0, aheadMs: 9000 })
  await before.durable()
  before.core.publish({ topic: 'state', body: 1, qos: 1 })
  await before.durable()
  expect(before.received).toEqual(['1'])
  await before.crash()

  const { core, received } = await startWithHandset(folder, { qos: 0, tailBytes: 1 })
  for (const body of [2, 3, 4]) core.publish({ topic: 'state', body, qos: 1 })
  await eventually(() => expect(received).toContain('4'))
  expect(received).toEqual(['2', '3', '4'])
})
