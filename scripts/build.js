import { execFileSync } from 'node:child_process'
import { chmodSync, rmSync } from 'node:fs'
import { build } from 'esbuild'
import { bundleConsole } from './bundle-console.js'
import { bundleNoble } from './bundle-noble.js'

const forNode = { bundle: true, platform: 'node', target: 'node20', logLevel: 'warning' }

rmSync('dist', { recursive: true, force: true })

// Splitting keeps what is imported lazily out of memory until a gateway uses it.
await build({
  ...forNode,
  entryPoints: {
    waypost: 'gateway/cli/main.ts',
    index: 'gateway/index.ts',
    'store-worker': 'gateway/store/worker.ts',
    'archive-worker': 'gateway/store/archive/archive-worker.ts',
  },
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  format: 'esm',
  splitting: true,
  packages: 'external',
})
chmodSync('dist/waypost.js', 0o755)

await bundleNoble(forNode)
await bundleConsole()

execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.types.json'], { stdio: 'inherit' })
