// Checks that imports point the right way, and that the deciding folders touch no socket, disk, clock or random source.
// Usage: node scripts/check-imports.js [project folder]
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { isBuiltin } from 'node:module'
import { join, posix } from 'node:path'
import { transformSync } from 'esbuild'

/** Each imports only from those before it. */
const gatewayFolders = [
  ...['base', 'places', 'filters', 'log', 'feeds', 'sessions', 'overlay', 'site', 'devices', 'tracking', 'rules'],
  ...['transactions', 'event-types', 'auth', 'broker', 'store', 'transport', 'endpoint', 'agents'],
  ...['config', 'services', 'console', 'admin', 'runtime', 'cli'],
]
const decidingFolders = [...gatewayFolders.slice(0, gatewayFolders.indexOf('transactions') + 1), 'broker', 'agents']
const mayImport = {
  adapters: ['config', 'services', 'admin', 'runtime', 'cli'],
  'device-profiles': ['devices', 'broker', 'config', 'services', 'admin', 'runtime', 'cli'],
}
const openToHardware = ['gateway/base/', 'gateway/places/', 'gateway/filters/']
const MAX_FILES_IN_FOLDER = 30

const pureBuiltins = ['assert', 'buffer', 'crypto', 'events', 'util']
const impureGlobals = [
  'Date.now',
  'Math.random',
  'setTimeout',
  'setInterval',
  'setImmediate',
  'performance',
  'process',
  'fetch',
]
const impureCalls = /\bnew Date\b(?!\([^)])|\b(?:randomBytes|randomUUID|randomInt|randomFill|getRandomValues)/g

const staticImport = /^(?:import|export)\s(?:[\w\s{},*$]*?\sfrom\s+)?['"]([^'"\n]+)['"]/gm
const dynamicImport = /\bimport\(\s*['"]([^'"\n]+)['"]/g

/** `filters` for `gateway/filters/topic.ts`; undefined for a file in no gateway folder. */
function gatewayFolderOf(file) {
  return /^gateway\/([^/]+)\//.exec(file)?.[1]
}

function directionProblem(file, target) {
  const [fileTop] = file.split('/')
  const [targetTop] = target.split('/')
  if (fileTop !== 'gateway') {
    if (targetTop === fileTop || targetTop === 'device-profiles') return undefined
    if (openToHardware.some((open) => target.startsWith(open))) return undefined
    return `${fileTop}/ may import only device-profiles/, ${openToHardware.join(', ')}`
  }
  const folder = gatewayFolderOf(file)
  if (target === 'package.json') return undefined
  const importers = mayImport[targetTop]
  if (importers) return importers.includes(folder) ? undefined : `only ${importers.join(', ')} may import ${targetTop}/`
  const allowed = gatewayFolders.slice(0, gatewayFolders.indexOf(folder) + 1)
  return allowed.includes(gatewayFolderOf(target)) ? undefined : `${folder}/ may import only ${allowed.join(', ')}`
}

function importProblem(file, specifier) {
  if (specifier.startsWith('.')) return directionProblem(file, posix.join(posix.dirname(file), specifier))
  const doesIo = isBuiltin(specifier) && !pureBuiltins.includes(specifier.replace('node:', '').split('/')[0])
  return doesIo && decidingFolders.includes(gatewayFolderOf(file))
    ? 'this folder does I/O only through ports'
    : undefined
}

/** esbuild marks the true uses of a global, so comments and methods such as `clock.setTimeout` do not count. */
function impureUses(source) {
  const define = Object.fromEntries(
    impureGlobals.flatMap((name) => [name, `globalThis.${name}`].map((use) => [use, `__impure__.${name}.__end__`])),
  )
  const { code } = transformSync(source, { loader: 'ts', define, minifyWhitespace: true })
  const globals = Array.from(code.matchAll(/__impure__\.([\w.]+?)\.__end__/g), ([, name]) => name)
  return new Set([...globals, ...(code.match(impureCalls) ?? [])])
}

function* problemsIn(file, source) {
  const folder = gatewayFolderOf(file)
  if (file.startsWith('gateway/') && !gatewayFolders.includes(folder)) {
    yield `${file}: not in any of the gateway's folders (${gatewayFolders.join(', ')})`
    return
  }
  for (const match of [...source.matchAll(staticImport), ...source.matchAll(dynamicImport)]) {
    const problem = importProblem(file, match[1])
    if (problem) yield `${file}:${source.slice(0, match.index).split('\n').length}: imports ${match[1]}, but ${problem}`
  }
  if (!decidingFolders.includes(folder)) return
  for (const name of impureUses(source)) yield `${file}: uses ${name}, but this folder must be handed a port for that`
}

function* crowdedFolders(files) {
  const folders = files.map((file) => posix.dirname(file)).filter((folder) => folder.startsWith('gateway/'))
  for (const folder of new Set(folders)) {
    const count = folders.filter((each) => each === folder).length
    if (count > MAX_FILES_IN_FOLDER) yield `${folder}: holds ${count} files, so it needs subfolders by subject`
  }
}

const root = process.argv[2] ?? '.'
const files = ['gateway', 'adapters', 'device-profiles']
  .filter((top) => existsSync(join(root, top)))
  .flatMap((top) => readdirSync(join(root, top), { recursive: true }).map((file) => `${top}/${file}`))
  .filter((file) => file.endsWith('.ts') && !file.endsWith('.d.ts') && file !== 'gateway/index.ts')
  .sort()
const problems = [
  ...files.flatMap((file) => [...problemsIn(file, readFileSync(join(root, file), 'utf8'))]),
  ...crowdedFolders(files),
]

for (const problem of problems) console.error(problem)
process.exitCode = problems.length > 0 ? 1 : 0
