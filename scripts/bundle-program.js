import { chmodSync, readFileSync } from 'node:fs'
import { build } from 'esbuild'
import { writeLicences } from './write-licences.js'

const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'))

/** esbuild leaves out the unused parts of a namespace only where it is imported as one. Zod's are mostly translations. */
const zodAsNamespace = {
  name: 'zod-as-namespace',
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replace("import { z } from 'zod'", "import * as z from 'zod'"),
      loader: 'ts',
    }))
  },
}

/**
 * The program, the library and their workers. The libraries that most starts need are not among the `dependencies`, and
 * so go into the bundle: Node takes longer to find and load their hundreds of files than to run them.
 */
export async function bundleProgram(options) {
  const { metafile } = await build({
    ...options,
    entryPoints: {
      waypost: 'gateway/cli/main.ts',
      index: 'gateway/index.ts',
      'store-worker': 'gateway/store/worker.ts',
      'archive-worker': 'gateway/store/archive/archive-worker.ts',
    },
    outdir: 'dist',
    chunkNames: 'chunks/[name]-[hash]',
    format: 'esm',
    // Splitting keeps what is imported lazily out of memory until a gateway uses it.
    splitting: true,
    external: [...Object.keys(dependencies), 'supports-color'],
    // mqtt-packet uses only the list of buffers, and not the stream that is built on it.
    alias: { bl: './node_modules/bl/BufferList.js' },
    // CommonJS libraries ask for Node's own modules with `require`.
    banner: {
      js: "import { createRequire as requireAt } from 'node:module';\nconst require = requireAt(import.meta.url);",
    },
    plugins: [zodAsNamespace],
    metafile: true,
  })
  chmodSync('dist/waypost.js', 0o755)
  writeLicences('dist/LICENSES.txt', metafile)
}
