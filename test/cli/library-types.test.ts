import { spawnSync } from 'node:child_process'
import { cpSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { expect, test } from 'vitest'
import { temporaryFolder } from '../support/gateway-process.ts'

const consumer = `
import { ConfigError, type Gateway, type Logger, startGateway } from 'waypost'
declare const logger: Logger
const gateway: Gateway = await startGateway({ config: 'waypost.yaml', logger })
export const error: Error = new ConfigError(gateway.urls)
// @ts-expect-error
logger.warn(7)
// @ts-expect-error
await startGateway({ config: 7 })
`

test('the library type-checks for a consumer that has no other package', () => {
  const cwd = temporaryFolder()
  for (const path of ['package.json', 'dist/types']) {
    cpSync(path, join(cwd, 'node_modules/waypost', path), { recursive: true })
  }
  writeFileSync(join(cwd, 'consumer.mts'), consumer)
  const args = [resolve('node_modules/typescript/bin/tsc'), '--strict', '--noEmit', '--module', 'nodenext']
  const { status, stdout } = spawnSync(process.execPath, [...args, 'consumer.mts'], { cwd, encoding: 'utf8' })
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' })
})
