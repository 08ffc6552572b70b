import { readdirSync, readFileSync } from 'node:fs'
import { expect, test } from 'vitest'

test("the program carries only Zod's English messages", () => {
  // `z` as a value, as in `const { literal } = z`, brings in all of Zod, which slows every start.
  const code = readdirSync('dist/chunks').map((name) => readFileSync(`dist/chunks/${name}`, 'utf8'))
  expect(code.join('').match(/(?<=zod\/v4\/locales\/)[\w-]+/g)).toEqual(['en'])
})

test('the bundled libraries come with their licences', () => {
  const licences = readFileSync('dist/LICENSES.txt', 'utf8')
  for (const name of ['zod', 'yaml', 'commander', 'mqtt-packet', 'bl', '@peculiar/x509']) {
    expect(licences).toMatch(new RegExp(`^${name} [\\d.]+\\n\\n(?!Licence: )`, 'm'))
  }
})

test('the sandbox is loaded only on demand', () => {
  const files = ['waypost.js', 'index.js', ...readdirSync('dist/chunks').map((name) => `chunks/${name}`)]
  const importing = (pattern) => files.filter((name) => pattern.test(readFileSync(`dist/${name}`, 'utf8')))
  expect(importing(/from "quickjs-emscripten-core"/)).toEqual([expect.stringMatching(/^chunks\/quickjs-sandbox-/)])
  expect(importing(/(from|import) "[^"]*quickjs-sandbox-/)).toEqual([])
})
