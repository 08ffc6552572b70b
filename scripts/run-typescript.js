// Bundles the main.ts of the folder that is named first, and runs it with the other arguments.
import { writeFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { build } from 'esbuild'

const [folder] = process.argv.splice(2, 1)
// Git ignores this place, it is never published, and packages still resolve from it.
const outfile = resolve(`node_modules/.cache/waypost-${folder}/main.mjs`)

await build({
  entryPoints: [`${folder}/main.ts`],
  outfile,
  bundle: true,
  platform: 'node',
  target: 'node20',
  format: 'esm',
  packages: 'external',
  logLevel: 'warning',
})
// A gateway that runs inside a benchmark looks for its store's worker in the nearest package.
const beside = (name) => resolve(outfile, '..', name)
writeFileSync(beside('store-worker.mjs'), `import ${JSON.stringify(import.meta.resolve('#store-worker'))}\n`)
writeFileSync(beside('package.json'), JSON.stringify({ imports: { '#store-worker': './store-worker.mjs' } }))
await import(pathToFileURL(outfile).href)
