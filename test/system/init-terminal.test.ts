import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { expect, onTestFinished, test } from 'vitest'
import { logsIn } from '../support/first-login.ts'
import { eventually, program, temporaryFolder } from '../support/gateway-process.ts'

test('on a terminal, init asks for the password twice, and never shows it', async () => {
  const folder = temporaryFolder()
  const terminal = spawn('script', ['-qec', '"$NODE" "$PROGRAM" init', '/dev/null'], {
    cwd: folder,
    env: { PATH: process.env.PATH, NODE: process.execPath, PROGRAM: program },
  })
  onTestFinished(() => terminal.kill())
  let screen = ''
  terminal.stdout.on('data', (chunk) => (screen += chunk))
  await eventually(() => expect(screen).toContain('A password for "admin"'))
  terminal.stdin.write('hunter1\rhunter3\rhunter2\rhunter2\r')
  expect((await once(terminal, 'close'))[0]).toBe(0)
  expect(screen).toContain('The two differ.')
  expect(screen).not.toContain('hunter')
  await logsIn(folder, 'admin', 'hunter2')
})
