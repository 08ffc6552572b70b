import { build } from 'esbuild'
import { writeLicences } from './write-licences.js'

/**
 * noble's install step needs a compiler, and node-ble brings node-gyp for an addon that it can do without. So the parts
 * that Waypost uses are shipped as bundles, with their licences.
 */
export async function bundleNoble(options) {
  await bundle('noble-bindings', {
    ...options,
    entryPoints: ['@stoprocent/noble/lib/hci-socket/hci.js'],
    external: ['@stoprocent/bluetooth-hci-socket', 'supports-color'],
  })
  const contents = "export { createBluetooth } from 'node-ble'; export { Message, Variant } from 'dbus-next'"
  await bundle('node-ble', {
    ...options,
    stdin: { contents, resolveDir: '.' },
    external: ['usocket', 'x11', 'event-stream'],
  })
}

async function bundle(name, options) {
  const { metafile } = await build({
    ...options,
    outfile: `dist/${name}.cjs`,
    format: 'cjs',
    // noble would print a line for every damaged report, around the gateway's log and its rate limits.
    drop: ['console'],
    banner: { js: `// Third-party code. The licences are in ${name}.LICENSE.txt.` },
    metafile: true,
  })
  writeLicences(`dist/${name}.LICENSE.txt`, metafile)
}
