import { execFile } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished } from 'vitest'
import { program, temporaryFolder } from '../support/gateway-process.ts'

export function configFile(text) {
  const file = join(temporaryFolder(), 'waypost.yaml')
  writeFileSync(file, `console: false\n${text}\n`)
  return file
}

export function node(...args) {
  return new Promise((resolve) => {
    const child = execFile(process.execPath, args, (_error, stdout, stderr) =>
      resolve({ code: child.exitCode, stdout, lines: stderr.split('\n').filter(Boolean) }),
    )
    onTestFinished(() => child.kill('SIGKILL'))
  })
}

export const run = (config) => node(program, 'run', '--config', configFile(config))
export const oneLine = (code, text) => ({ code, stdout: '', lines: [expect.stringContaining(text)] })
