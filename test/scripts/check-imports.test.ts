import { spawnSync } from 'node:child_process'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'

function check(files) {
  const root = mkdtempSync(join(tmpdir(), 'waypost-imports-'))
  onTestFinished(() => rmSync(root, { recursive: true }))
  for (const [file, source] of Object.entries(files)) {
    mkdirSync(dirname(join(root, file)), { recursive: true })
    writeFileSync(join(root, file), source)
  }
  return spawnSync(process.execPath, ['scripts/check-imports.js', root], { encoding: 'utf8' })
}

test('a project that keeps the rules passes', () => {
  const { status, stderr } = check({
    'gateway/log/a.ts': "import { a } from '../filters/a.ts'\nimport { createHash } from 'node:crypto'",
    'gateway/log/b.ts': '// Not Date.now().\nclock.setTimeout(() => new Date(clock.now()))',
    'gateway/devices/a.ts': "import { a } from '../../device-profiles/a.ts'",
    'gateway/store/a.ts': "import { readFileSync } from 'node:fs'\nDate.now()",
    'gateway/cli/a.ts': "await import('../../adapters/ble/a.ts')",
    'gateway/index.ts': "export * from './cli/a.ts'",
    'adapters/ble/a.ts': "import type { Clock } from '../../gateway/base/clock.ts'",
  })
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' })
})

test('a folder of more than 30 files is reported', () => {
  const folderOf = (count) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`gateway/log/${n}.ts`, '']))

  expect(check(folderOf(30)).status).toBe(0)
  expect(check(folderOf(31)).stderr).toContain('gateway/log: holds 31 files')
})

test('each broken rule is reported with its file', () => {
  const broken = [
    ['gateway/places/up.ts', "\nimport type {\n  A,\n} from '../filters/a.ts'", ':2: imports ../filters/a.ts'],
    ['gateway/log/again.ts', "export * from '../store/a.ts'", ':1: imports ../store/a.ts'],
    ['gateway/log/index.ts', "import '../index.ts'", ':1: imports ../index.ts'],
    ['gateway/log/disk.ts', "import { open } from 'fs/promises'", ':1: imports fs/promises'],
    ['gateway/log/profile.ts', "import '../../device-profiles/a.ts'", ':1: imports ../../device-profiles'],
    ['gateway/endpoint/lazy.ts', "await import('../../adapters/a.ts')", ':1: imports ../../adapters'],
    ['gateway/rules/now.ts', 'export const a = Date.now()', ': uses Date.now'],
    ['gateway/rules/date.ts', 'export const a = new Date()', ': uses new Date'],
    ['gateway/rules/dice.ts', 'export const a = Math.random()', ': uses Math.random'],
    ['gateway/rules/id.ts', "import { randomUUID } from 'node:crypto'\nrandomUUID()", ': uses randomUUID'],
    ['gateway/rules/timer.ts', 'globalThis.setTimeout(run, 1)', ': uses setTimeout'],
    ['gateway/runtime/a.ts', "import '../cli/a.ts'", ':1: imports ../cli/a.ts'],
    ['gateway/broker/now.ts', 'export const a = Date.now()', ': uses Date.now'],
    ['gateway/misc/a.ts', '', ': not in any'],
    ['adapters/a.ts', "import '../gateway/log/entry.ts'", ':1: imports ../gateway/log/entry.ts'],
    ['device-profiles/a.ts', "import '../adapters/a.ts'", ':1: imports ../adapters/a.ts'],
  ]
  const { status, stderr } = check(Object.fromEntries(broken))
  expect(status).toBe(1)
  for (const [file, , report] of broken) expect(stderr).toContain(file + report)
})
