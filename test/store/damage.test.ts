import { cpSync, readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { eventually, startGateway, temporaryFolder } from '../support/gateway-process.ts'
import { stockClient } from '../support/stock-client.ts'
import { change, faults, filled, open, PAGE, records } from './filled-store.ts'

test('a crash alone is no damage, but losing the last commit is, though it held no entry', async () => {
  const { crashed, origin } = await filled()
  const torn = temporaryFolder()
  cpSync(crashed, torn, { recursive: true })
  change(join(torn, 'waypost.db-wal'), (bytes) => bytes.subarray(0, -1))
  expect((await open(torn)).store.damage).toContain('has lost commits')
  const { store, stored } = await open(crashed)
  expect([store.damage, stored.origin]).toEqual([undefined, origin])
})

test('the last three damaged databases are kept, and every file is private', async () => {
  const { stopped } = await filled()
  for (let round = 0; round < 5; round++) {
    faults.zeroed(join(stopped, 'waypost.db'))
    await (await open(stopped)).store.close()
  }
  await (await open(stopped)).commit({ records: records('later', 1) })
  const files = readdirSync(stopped)
  expect(files.filter((name) => name.startsWith('damaged'))).toEqual(['damaged-3.db', 'damaged-4.db', 'damaged-5.db'])
  expect(files.filter((name) => statSync(join(stopped, name)).mode & 0o077)).toEqual([])
})

test('a dead worker thread fails commits, and does not hang them', async () => {
  const { store, commit } = await open(temporaryFolder())
  await store.worker.terminate()
  expect((await store.died).message).toContain('thread has died')
  expect((await commit({ records: records('later', 1) })).message).toContain('thread has died')
})

test('a session and a retained message outlive a salvage, and the session hears of its gap', async () => {
  const gateway = await startGateway()
  const resume = () => stockClient(gateway.url, { clientId: 'nurse', clean: false })
  const away = await resume()
  await away.subscribeAsync(['alarm', '$me/#'], { qos: 1 })
  await away.endAsync()
  const publisher = await stockClient(gateway.url)
  await publisher.publishAsync('mode', 'night', { qos: 1, retain: true })
  for (const text of ['one', 'doomed', 'three']) await publisher.publishAsync('alarm', text, { qos: 1 })
  await gateway.stop()
  change(join(gateway.data, 'waypost.db'), (bytes) =>
    bytes.fill(0, 0, PAGE).fill(0, bytes.indexOf('doomed'), bytes.indexOf('doomed') + 6),
  )

  await gateway.start()
  expect(gateway.log).toContain('MAY HAVE BEEN LOST')
  const observer = await stockClient(gateway.url)
  await observer.subscribeAsync(['mode', 'waypost/gateway/hall'])
  await observer.publishAsync('alarm', 'four', { qos: 1 })
  const back = await resume()
  await eventually(() => {
    expect(back.texts('alarm')).toEqual(['one', 'three', 'four'])
    expect(back.texts().join()).toContain('"missing"')
    expect(observer.texts('mode')).toEqual(['night'])
    expect(observer.bodies('hall')[0].storeDamage).toContain('MAY HAVE BEEN LOST')
  })
})
