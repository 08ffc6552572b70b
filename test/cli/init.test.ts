import { execFile, spawnSync } from 'node:child_process'
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { readToken, tokenOf } from '../../gateway/cli/init/join-token.ts'
import { loadConfig } from '../../gateway/config/load-config.ts'
import { logsIn } from '../support/first-login.ts'
import { program, temporaryFolder } from '../support/gateway-process.ts'

const joining = { name: 'Wing 2: #1', secret: '1'.repeat(64), mesh: ['127.0.0.1:1'], shared: 'home.example.org' }

function init(cwd, args = [], { input = '', env = {} } = {}) {
  return new Promise((resolve) => {
    const child = execFile(process.execPath, [program, 'init', ...args], { cwd, env }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    )
    child.stdin.on('error', () => {}).end(input)
  })
}

test('init makes a private configuration and an admin, and starts afresh only when told to', async () => {
  const folder = temporaryFolder()
  const file = join(folder, 'waypost.yaml')
  const { stdout } = await init(folder, ['--name', 'hall'])
  const password = /shown only now: (\S+)/.exec(stdout)[1]
  expect(stdout).toContain('https://waypost-hall.local:8443\n')
  expect(loadConfig(file).config.console.listen).toEqual({ host: '0.0.0.0', port: 8443, secure: true })
  const text = readFileSync(file, 'utf8')
  expect(text).not.toContain(password)
  expect(statSync(file).mode & 0o077).toBe(0)
  expect(await init(folder)).toMatchObject({ code: 1, stderr: expect.stringContaining('--force') })
  expect(await init(folder, ['--config', 'other.yaml'])).toMatchObject({ code: 1 })
  expect(readdirSync(folder).sort()).toEqual(['data', 'site.yaml', 'waypost.yaml'])
  await logsIn(folder, 'admin', password)

  const again = await init(folder, ['--force', '--admin', 'ann', '--password-stdin'], { input: 'of ann\n' })
  expect(again.stdout).not.toContain('of ann')
  expect(readFileSync(`${file}.before-1`, 'utf8')).toBe(text)
  expect(readdirSync(join(folder, 'data/before-1'))).toContain('waypost.db')
  expect(text).not.toContain(loadConfig(file).config.overlay.secret)
  await logsIn(folder, 'ann', 'of ann')
})

test('a token on standard input gives the settings of a member, in the file that WAYPOST_CONFIG names', async () => {
  const folder = temporaryFolder()
  const env = { WAYPOST_CONFIG: join(folder, 'etc/w.yaml') }
  expect((await init(folder, ['--join', tokenOf(joining), '--name', 'other'], { env })).code).toBe(2)
  expect((await init(folder, ['--join', '-'], { input: `${tokenOf(joining)}\n`, env })).code).toBe(0)
  expect(loadConfig(env.WAYPOST_CONFIG).config).toMatchObject({
    name: joining.name,
    console: { listen: { secure: true } },
    dns: { shared: joining.shared, mdns: true },
    overlay: { secret: joining.secret, mesh: [{ host: '127.0.0.1', port: 1 }] },
  })
})

test('a token survives line breaks, and no cut or mistyped one is taken', () => {
  const token = tokenOf(joining)
  expect(readToken(token.replace(/.{40}/g, '$&\r\n '))).toEqual(joining)
  for (let at = 0; at < token.length; at++) {
    expect(() => readToken(token.slice(0, at))).toThrow('--join: ')
    expect(() => readToken(token.slice(0, at) + (token[at] === 'a' ? 'b' : 'a') + token.slice(at + 1))).toThrow(
      '--join: ',
    )
  }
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
