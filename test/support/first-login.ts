import { join } from 'node:path'
import { expect } from 'vitest'
import { startGateway } from './gateway-process.ts'
import { stockClient } from './stock-client.ts'

/** On the data that `init` made, but on loopback and with no radio. */
export async function logsIn(folder, username, password) {
  const gateway = await startGateway({ config: { data: join(folder, 'data'), mqtt: { anonymous: 'never' } } })
  await expect(stockClient(gateway.url, { username, password: 'wrong' })).rejects.toThrow()
  await stockClient(gateway.url, { username, password })
  await gateway.stop()
}
