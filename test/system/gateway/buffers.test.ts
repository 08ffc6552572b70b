import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { handset, loggedDrops, numbers, publishAll, withHandsetAway } from '../../gateway/away-handset.ts'
import { eventually, startGateway } from '../../support/gateway-process.ts'
import { stockClient } from '../../support/stock-client.ts'

const files = ({ data }) => readdirSync(data).map((name) => ({ name, ...statSync(join(data, name)) }))

test('buffers.age drops what has waited too long and reports it', async () => {
  const { gateway, sensor, reported } = await withHandsetAway({ buffers: { age: '500ms' } })
  await publishAll(sensor, 'door', numbers(0, 5))
  await reported(5)
  await gateway.stop()
  expect(gateway.log).toMatch(/gap for client "handset".*buffers.age/)

  // With a long limit, so that a slow machine cannot age the new message too.
  await gateway.start({ buffers: { age: '1h' } })
  await publishAll(await stockClient(gateway.url), 'door', ['fresh'])
  const back = await handset(gateway)
  await back.caughtUp()
  expect(back.texts('door')).toEqual(['fresh'])
  expect(back.bodies('$me/notices')).toMatchObject([{ type: 'gap', cause: 'age', count: 5 }])
})

test('the log accounts for a gap that follows another closely, or comes just before a stop', async () => {
  const { gateway, sensor, reported } = await withHandsetAway({ buffers: { messages: 1 } })
  await publishAll(sensor, 'door', numbers(0, 3))
  await reported(2)
  await publishAll(sensor, 'door', numbers(0, 10))
  await reported(12)
  await publishAll(sensor, 'door', numbers(0, 100))
  await gateway.stop()
  expect(loggedDrops(gateway)).toBe(112)
})

test('live messages never overtake a backlog that is read from disk', async () => {
  const { gateway, sensor } = await withHandsetAway({})
  await publishAll(sensor, 'door', numbers(0, 4000))
  await gateway.stop()
  await gateway.start()
  const live = await stockClient(gateway.url)
  const returning = handset(gateway)
  for (let first = 4000; first < 5000; first += 50) await publishAll(live, 'door', numbers(first, 50))
  const back = await returning
  await back.caughtUp()
  expect(back.texts()).toEqual(numbers(0, 5000))
})

test('history gives its disk space back, but for the few entries that a session waits for', async () => {
  const { gateway, sensor } = await withHandsetAway({ history: { size: '500kB' } })
  const noise = Array(100).fill(Buffer.alloc(8000))
  for (const number of numbers(0, 40)) {
    await Promise.all([publishAll(sensor, 'door', [number]), publishAll(sensor, 'noise', noise)])
  }
  await gateway.stop()
  // 32 MB have passed through.
  expect(files(gateway).reduce((sum, { size }) => sum + size, 0)).toBeLessThan(8_000_000)

  await gateway.start()
  const back = await handset(gateway)
  await back.caughtUp()
  expect(back.texts()).toEqual(numbers(0, 40))
})

test('a gateway with nothing to keep writes nothing', async () => {
  const gateway = await startGateway()
  const watcher = await handset(gateway)
  await watcher.subscribeAsync(['waypost/gateway/hall', 'chatter'], { qos: 1 })
  const uptimeReaches = (seconds) =>
    eventually(() => expect(watcher.bodies('/hall').at(-1).uptime).toBeGreaterThanOrEqual(seconds), 60_000)
  const snapshot = () => files(gateway).map(({ name, size, mtimeMs }) => ({ name, size, mtimeMs }))
  // Health comes every 10 s, so one whole round of every timer lies between these two.
  await uptimeReaches(5)
  const before = snapshot()
  await (await stockClient(gateway.url)).publishAsync('chatter', 'at QoS 0')
  await uptimeReaches(watcher.bodies('/hall').at(-1).uptime + 5)
  expect(watcher.texts('chatter')).toEqual(['at QoS 0'])
  expect(snapshot()).toEqual(before)
})
