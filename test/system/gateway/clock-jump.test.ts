import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { eventually, startGateway, temporaryFolder } from '../../support/gateway-process.ts'
import { stockClient } from '../../support/stock-client.ts'

const YEAR_MS = 365 * 86_400_000

test.each([10, -10])('a wall clock that jumps by %i years changes only timestamps', async (years) => {
  const folder = temporaryFolder()
  const preload = join(folder, 'jump.mjs')
  writeFileSync(
    preload,
    `let shiftMs = Number(process.env.SHIFT_MS)
    process.on('SIGUSR2', () => { shiftMs = ${years * YEAR_MS} })
    globalThis.Date = class extends Date {
      constructor(...parts) { super(...(parts.length > 0 ? parts : [Date.now()])) }
      static now() { return super.now() + shiftMs }
    }`,
  )
  const env = { NODE_OPTIONS: `--import ${preload}`, SHIFT_MS: '0' }
  const gateway = await startGateway({ folder, env })
  const lasting = { clientId: 'nurse', clean: false, protocolVersion: 5, properties: { sessionExpiryInterval: 3600 } }
  const away = await stockClient(gateway.url, lasting)
  await away.subscribeAsync('alarm', { qos: 1 })
  await away.endAsync()
  const present = await stockClient(gateway.url, { protocolVersion: 5, keepalive: 60 })
  await present.subscribeAsync('waypost/gateway/hall')
  await present.publishAsync('alarm', 'before', { qos: 1, properties: { messageExpiryInterval: 3600 } })
  const health = () => present.bodies('hall').at(-1)

  gateway.signal('SIGUSR2')
  // History is checked as often as health is published, and first.
  await eventually(() => expect(Math.round((Date.parse(health().time) - Date.now()) / YEAR_MS)).toBe(years), 25_000)
  expect(health()).toMatchObject({ buffered: 1, gaps: { messages: 0 } })
  expect(health().historyBytes).toBeGreaterThan(0)
  await present.publishAsync('alarm', 'after', { qos: 1 })

  await gateway.stop()
  env.SHIFT_MS = `${2 * years * YEAR_MS}`
  await gateway.start()
  const back = await stockClient(gateway.url, lasting)
  await back.caughtUp()
  expect(back.texts()).toEqual(['before', 'after'])
})
