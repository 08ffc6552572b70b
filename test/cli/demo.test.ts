import { spawnSync } from 'node:child_process'
import { expect, test } from 'vitest'
import { program } from '../support/gateway-process.ts'

test('a port that is no port is wrong usage', () => {
  const { status, stderr } = spawnSync(process.execPath, [program, 'demo', '--port', '70000'], { encoding: 'utf8' })
  expect(status).toBe(2)
  expect(stderr).toContain('A port is 0 to 65535.')
})
