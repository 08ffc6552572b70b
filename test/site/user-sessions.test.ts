import { expect, onTestFinished, test } from 'vitest'
import { hashPassword } from '../../gateway/auth/password-hash.ts'
import { loadConfig } from '../../gateway/config/load-config.ts'
import { RunningGateway } from '../../gateway/runtime/running-gateway.ts'
import { writeConfig } from '../cli/config-folder.ts'
import { eventually } from '../support/gateway-process.ts'
import { stockClient } from '../support/stock-client.ts'

test.each([
  ['removal', () => undefined],
  ['replacement', (user) => ({ ...user, incarnation: 'second' })],
])("a user's %s at another gateway ends its sessions here", async (_, change) => {
  const { config } = loadConfig(writeConfig('data: data\nconsole: false\nmqtt: { listen: "mqtt://127.0.0.1:0" }'))
  const gateway = await RunningGateway.start(config, { ...console, info: () => {} })
  onTestFinished(() => gateway.stop())
  const { registry, sessions } = gateway.core
  const user = { role: 'handset', passwordHash: await hashPassword(Buffer.from('x')), incarnation: 'first' }
  registry.set('users', 'ann', user)
  const client = await stockClient(gateway.urls[0], { username: 'ann', password: 'x', clean: false })
  // The next change here has a later stamp than the user's.
  registry.set('receivers', 'porch', {})
  const { stamp } = [...registry.records()].find(({ kind }) => kind === 'receivers')

  registry.merge({ kind: 'users', name: 'ann', value: change(user), stamp })

  await eventually(() => expect(client.connected).toBe(false))
  expect(sessions.size).toBe(0)
})
