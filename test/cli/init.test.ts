import { join } from 'node:path'
import { expect, test } from 'vitest'
import { readToken, tokenOf } from '../../gateway/cli/init/join-token.ts'
import { loadConfig } from '../../gateway/config/load-config.ts'
import { temporaryFolder } from '../support/gateway-process.ts'
import { init } from './init-command.ts'

const joining = { name: 'Wing 2: #1', secret: '1'.repeat(64), mesh: ['127.0.0.1:1'], shared: 'home.example.org' }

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
