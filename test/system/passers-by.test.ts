import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { eventually, startGateway, temporaryFolder } from '../support/gateway-process.ts'
import { h4Controller } from '../support/h4-controller.ts'
import { stockClient } from '../support/stock-client.ts'

const PHONE = { rssi: -70, data: '0201060716d2fc404547ff' }
const markers = { warm: { address: 'c4:7c:8d:6a:10:01' }, done: { address: 'c4:7c:8d:6a:10:02' } }
/** The resident size swings by more than a leak would add, so the process is asked what it holds. */
const HEAP_REPORTER = `process.on('SIGUSR2', () => {
  gc(), gc()
  const { heapUsed, arrayBuffers } = process.memoryUsage()
  process.stderr.write('held ' + (heapUsed + arrayBuffers) + '\\n')
})`

test("a gateway's memory stays flat while 200,000 addresses pass by, and none is published or logged", async () => {
  const radio = h4Controller()
  onTestFinished(radio.close)
  await radio.plugIn()
  const reporter = join(temporaryFolder(), 'heap-reporter.cjs')
  writeFileSync(reporter, HEAP_REPORTER)
  const gateway = await startGateway({
    config: { adapters: { ble: { driver: 'uart', device: radio.path } } },
    site: { devices: markers },
    env: { NODE_OPTIONS: `--expose-gc --require ${reporter}` },
  })
  const client = await stockClient(gateway.url)
  const topics = new Set()
  client.on('message', (topic) => topics.add(topic))
  await client.subscribeAsync('waypost/#')
  await radio.untilScanning()

  let sent = 0
  async function heldBytesAfter(total, marker) {
    const address = () => (0xd0d000000000 + sent++).toString(16)
    while (sent < total)
      await radio.advertise(...Array.from({ length: 1000 }, () => ({ ...PHONE, address: address() })))
    await radio.advertise({ ...PHONE, ...markers[marker] })
    await eventually(() => expect(topics).toContain(`waypost/reading/${marker}`), 60_000)
    const before = gateway.log.length
    gateway.signal('SIGUSR2')
    return eventually(() => Number(/held (\d+)\n/.exec(gateway.log.slice(before))[1]))
  }

  const warmBytes = await heldBytesAfter(20_000, 'warm')
  const grownBytes = (await heldBytesAfter(220_000, 'done')) - warmBytes
  expect(grownBytes).toBeLessThan(2_000_000)
  expect([...topics].filter((topic) => !/\/(warm|done|hall)$/.test(topic))).toEqual([])
  expect(gateway.log).not.toMatch(/d0:?d0/i)
})
