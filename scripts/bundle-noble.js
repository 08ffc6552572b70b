import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { build } from 'esbuild'

/** noble's install step needs a compiler, so the part that Waypost uses is shipped as a bundle, with its licences. */
export async function bundleNoble(options) {
  const { metafile } = await build({
    ...options,
    entryPoints: ['@stoprocent/noble/lib/hci-socket/hci.js'],
    outfile: 'dist/noble-bindings.cjs',
    format: 'cjs',
    external: ['@stoprocent/bluetooth-hci-socket', 'supports-color'],
    // It would print a line for every damaged report, around the gateway's log and its rate limits.
    drop: ['console'],
    banner: { js: '// Third-party code. The licences are in noble-bindings.LICENSE.txt.' },
    metafile: true,
  })
  const folders = Object.keys(metafile.inputs).map((path) => path.match(/.*node_modules\/(@[^/]+\/)?[^/]+/)[0])
  writeFileSync('dist/noble-bindings.LICENSE.txt', [...new Set(folders)].map(licenceNotice).join('\n\n'))
}

function licenceNotice(folder) {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'))
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry))
  return `${name} ${version}\n\n${readFileSync(`${folder}/${file}`, 'utf8')}`
}
