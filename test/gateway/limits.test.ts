import { expect, test } from 'vitest'
import { eventually, startGateway } from '../support/gateway-process.ts'
import { stockClient } from '../support/stock-client.ts'

test('past limits.packetSize the connection is closed, and the log names it', async () => {
  const gateway = await startGateway({ config: { limits: { packetSize: '1kB' } } })
  const client = await stockClient(gateway.url)
  await client.publishAsync('a', 'x'.repeat(900), { qos: 1 })
  client.publish('a', 'x'.repeat(1000))
  await eventually(() => expect(gateway.log).toContain('the limit packetSize is 1000'))
  await eventually(() => expect(client.connected).toBe(false))
})

test('a limit above its ceiling stops the start', async () => {
  await expect(startGateway({ config: { limits: { conditionNesting: 129 } } })).rejects.toThrow(
    /exited with 2:\n.*limits.conditionNesting: expected 1 to 128/,
  )
})
