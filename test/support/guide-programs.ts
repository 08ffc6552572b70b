import { spawn } from 'node:child_process'
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { onTestFinished } from 'vitest'
import { temporaryFolder } from './gateway-process.ts'

/** Saves each of a guide's code blocks whose first line is a comment with a file's name, in a folder that has MQTT.js. */
export function filesOfGuide(guide, edit = (text) => text) {
  const folder = temporaryFolder()
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'))
  const blocks = readFileSync(join('docs/guides', guide), 'utf8').matchAll(
    /^```\w+\n(?:\/\/|#) ([\w.-]+)\n(.*?)^```/gms,
  )
  for (const [, name, text] of blocks) writeFileSync(join(folder, name), edit(text))
  return {
    folder,
    run(name, ...args) {
      const child = spawn(process.execPath, [name, ...args], { cwd: folder, stdio: ['ignore', 'pipe', 'inherit'] })
      const program = {
        printed: '',
        exited: new Promise((done) => child.on('close', done)),
        kill: () => child.kill('SIGKILL'),
      }
      child.stdout.on('data', (chunk) => (program.printed += chunk))
      onTestFinished(() => void program.kill())
      return program
    },
  }
}
