import { execFile } from 'node:child_process'
import { program } from '../support/gateway-process.ts'

export function init(cwd, args = [], { input = '', env = {} } = {}) {
  return new Promise((resolve) => {
    const child = execFile(process.execPath, [program, 'init', ...args], { cwd, env }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    )
    child.stdin.on('error', () => {}).end(input)
  })
}
