import { execFileSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { startGateway } from '../support/gateway-process.ts'
import { stockClient } from '../support/stock-client.ts'
import { addUser, userCommand } from '../support/user-command.ts'

const users = [
  { username: 'old sensor', password: 'pa:ss wörd', flags: ['-H', 'sha512'] },
  { username: 'zoë', password: 'other', flags: ['-H', 'sha512-pbkdf2'] },
  { username: '007', password: 'third', flags: ['-I', '5000'] },
]

function passwordFile({ folder }) {
  const file = join(folder, 'passwd')
  writeFileSync(file, '', { mode: 0o600 })
  for (const { username, password, flags } of users) {
    execFileSync('mosquitto_passwd', [...flags, '-b', file, username, password], { stdio: 'pipe' })
  }
  return file
}

test("Mosquitto's users keep their passwords, from a file saved on Windows too", async () => {
  const gateway = await startGateway()
  const file = passwordFile(gateway)
  const text = readFileSync(file, 'utf8')
  expect(text).toMatch(/:\$6\$.*:\$7\$/s)
  expect((await userCommand(gateway, ['import', file])).stdout).toBe('Added 3 users with the role service.\n')
  for (const { username, password } of users) {
    await stockClient(gateway.url, { username, password })
    await expect(stockClient(gateway.url, { username, password: `${password}!` })).rejects.toMatchObject({ code: 4 })
  }
  writeFileSync(file, `\ufeff# users\r\n\r\n${text.replaceAll('\n', ' \r\n')}`, 'utf16le')
  expect((await userCommand(gateway, ['import', file])).stdout).toContain('Already there: 3.')
})

test('one bad line is named without being repeated, and nobody is added', async () => {
  const gateway = await startGateway()
  await addUser(gateway, 'ann', 'admin')
  const file = passwordFile(gateway)
  const text = readFileSync(file, 'utf8')
  const hash = text.trim().split(':').at(-1)
  for (const [line, cause] of [
    ['bob:hunter2', 'the password is not hashed'],
    ['hunter2', 'expected name:hash'],
    [`bob:${hash.slice(0, -5)}`, 'the hash is damaged'],
    ['bob:$argon2id$v=19$hunter2', 'only $6$ and $7$'],
    [`zoë:${hash}`, '"zoë" has another password'],
    [`ann:${hash}`, 'the user "ann" exists'],
  ]) {
    writeFileSync(file, text + line)
    const { code, stderr } = await userCommand(gateway, ['import', file])
    expect(code).not.toBe(0)
    expect(stderr).toContain(`${file}:4: ${cause}`)
    expect(stderr).not.toContain('hunter2')
  }
  expect(JSON.parse((await userCommand(gateway, ['list', '--json'])).stdout)).toHaveLength(1)
})
