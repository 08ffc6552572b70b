import { resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { build } from 'esbuild'

// Git ignores this place, it is never published, and packages still resolve from it.
const outfile = resolve('node_modules/.cache/waypost-simulator/main.mjs')

await build({
  entryPoints: ['simulator/main.ts'],
  outfile,
  bundle: true,
  platform: 'node',
  target: 'node20',
  format: 'esm',
  packages: 'external',
  logLevel: 'warning',
})
await import(pathToFileURL(outfile).href)
