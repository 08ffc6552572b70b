import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { expect, onTestFinished, test } from 'vitest'
import { eventually, temporaryFolder } from '../support/gateway-process.ts'

const run = promisify(execFile)

/** A user's environment: without what `npm run` adds from the checkout, and with no compiler. */
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^npm_(?!config_(registry|cache|userconfig)$)/.test(name)),
  ),
  PATH: process.env.PATH.replace(/[^:]*(node_modules\/\.bin|node-gyp-bin):/g, ''),
  CC: 'false',
  CXX: 'false',
}

async function installAndRunDemo(source, folder) {
  const prefix = join(folder, 'installed')
  mkdirSync(prefix)
  writeFileSync(join(prefix, 'package.json'), '{}')
  await run('npm', ['install', '--prefer-offline', '--no-audit', source], { cwd: prefix, env })
  const program = join(prefix, 'node_modules/.bin/waypost')
  const demo = spawn(program, ['demo', '--port', '0'], { cwd: folder, env: { ...env, TMPDIR: folder } })
  onTestFinished(() => void demo.kill('SIGKILL'))
  let output = ''
  for (const stream of [demo.stdout, demo.stderr]) stream.on('data', (chunk) => (output += chunk))
  await eventually(() => expect(output).toContain('handset <-'), 60_000)
  demo.kill()
  expect(await once(demo, 'close')).toEqual([0, null])
}

test('installed from the tarball, the demo runs', async () => {
  const folder = temporaryFolder()
  const { stdout } = await run(process.execPath, ['scripts/package.js', 'npm', '--out', folder])
  await installAndRunDemo(stdout.trim(), folder)
})

test('installed from a git URL, the demo runs', async () => {
  const folder = temporaryFolder()
  // A repository of the files as they are now, committed or not.
  const repository = join(folder, 'waypost.git')
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@localhost', '-c', 'commit.gpgsign=false']
  const git = (...args) => run('git', [...author, '--git-dir', repository, '--work-tree', '.', ...args])
  await run('git', ['init', '--bare', repository])
  await git('add', '--all')
  await git('commit', '--quiet', '--message', 'Snapshot')
  await installAndRunDemo(`git+file://${repository}`, folder)
})
