import { readdirSync, readFileSync, writeFileSync } from 'node:fs'

/** Writes the licence of each library that esbuild has put into a bundle. */
export function writeLicences(file, { inputs }) {
  const folders = Object.keys(inputs).flatMap((path) => path.match(/.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? [])
  writeFileSync(file, [...new Set(folders)].map(licenceNotice).join('\n\n'))
}

function licenceNotice(folder) {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'))
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry))
  return `${name} ${version}\n\n${file ? readFileSync(`${folder}/${file}`, 'utf8') : `Licence: ${license}`}`
}
