import { execFileSync } from 'node:child_process'
import { mkdirSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { architectures, buildDeb } from './package-deb.js'

const targets = [...Object.keys(architectures), 'npm']
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { out: { type: 'string', default: 'release' } },
})
const unknown = positionals.find((target) => !targets.includes(target))
if (unknown) {
  console.error(`There is no target "${unknown}". Choose from: ${targets.join(', ')}.`)
  process.exit(2)
}

function buildTarball(folder) {
  const args = ['pack', '--ignore-scripts', '--silent', '--pack-destination', folder]
  return join(folder, execFileSync('npm', args, { encoding: 'utf8' }).trim())
}

const folder = resolve(values.out)
mkdirSync(folder, { recursive: true })
for (const target of positionals.length > 0 ? positionals : targets) {
  console.log(target === 'npm' ? buildTarball(folder) : buildDeb(target, folder))
}
