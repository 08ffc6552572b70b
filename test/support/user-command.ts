import { execFile } from 'node:child_process'
import { expect } from 'vitest'
import { program } from './gateway-process.ts'

/** Runs `waypost user …` on the gateway's configuration. */
export function userCommand({ configFile }, args, input = '') {
  return new Promise((resolve) => {
    const command = [program, 'user', ...args, '--config', configFile]
    const child = execFile(process.execPath, command, (error, stdout, stderr) => {
      resolve({ code: error?.code ?? 0, stdout, stderr })
    })
    child.stdin.on('error', () => {}).end(input)
  })
}

/** Gives the options with which a client logs in as the new user. */
export async function addUser(gateway, username, role, ...flags) {
  const password = `secret of ${username}`
  const args = ['add', username, '--role', role, '--password-stdin', ...flags]
  expect(await userCommand(gateway, args, `${password}\n`)).toMatchObject({ code: 0 })
  return { username, password }
}
