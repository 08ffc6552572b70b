import { spawnSync } from 'node:child_process'
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { loadConfig } from '../../../gateway/config/load-config.ts'
import { loadSite } from '../../../gateway/config/load-site.ts'
import { init } from '../../cli/init-command.ts'
import { logsIn } from '../../support/first-login.ts'
import { program, temporaryFolder } from '../../support/gateway-process.ts'

test('init makes a private configuration and an admin, and starts afresh only when told to', async () => {
  const folder = temporaryFolder()
  const file = join(folder, 'waypost.yaml')
  const { stdout } = await init(folder, ['--name', 'hall'])
  const password = /shown only now: (\S+)/.exec(stdout)[1]
  expect(stdout).toContain('https://waypost-hall.local:8443\n')
  expect(stdout).toContain('archives presses, events and routes for 400 days')
  expect(loadSite(join(folder, 'site.yaml')).site.archive).toEqual({ ageMs: 400 * 86_400_000 })
  expect(loadConfig(file).config.console.listen).toEqual({ host: '0.0.0.0', port: 8443, secure: true })
  const text = readFileSync(file, 'utf8')
  expect(text).not.toContain(password)
  expect(statSync(file).mode & 0o077).toBe(0)
  expect(await init(folder)).toMatchObject({ code: 1, stderr: expect.stringContaining('--force') })
  expect(await init(folder, ['--config', 'other.yaml'])).toMatchObject({ code: 1 })
  expect(readdirSync(folder).sort()).toEqual(['data', 'site.yaml', 'waypost.yaml'])
  await logsIn(folder, 'admin', password)

  writeFileSync(join(folder, 'data/archive.db'), '')
  const again = await init(folder, ['--force', '--admin', 'ann', '--password-stdin'], { input: 'of ann\n' })
  expect(again.stdout).not.toContain('of ann')
  expect(readFileSync(`${file}.before-1`, 'utf8')).toBe(text)
  expect(readdirSync(join(folder, 'data/before-1'))).toEqual(expect.arrayContaining(['waypost.db', 'archive.db']))
  expect(text).not.toContain(loadConfig(file).config.overlay.secret)
  await logsIn(folder, 'ann', 'of ann')
})

test('a command that passes over the waypost.yaml beside it says so', () => {
  const cwd = temporaryFolder()
  const status = (args, env) =>
    String(spawnSync(process.execPath, [program, 'status', ...args], { cwd, env: { HOME: cwd, ...env } }).stderr)
  writeFileSync(join(cwd, 'waypost.yaml'), '')
  expect(status([])).toContain('is not used')
  expect(status(['--config', 'waypost.yaml'])).not.toContain('is not used')
  expect(status([], { WAYPOST_CONFIG: 'waypost.yaml' })).not.toContain('is not used')
})
