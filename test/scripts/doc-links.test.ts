import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'

const pagesIn = (folder: string): string[] =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(folder, name))

const proseOf = (page: string): string => readFileSync(page, 'utf8').replace(/^```.*?^```/gms, '')

/** The anchors that GitHub makes of the page's headings. */
function anchorsOf(page: string): string[] {
  return Array.from(proseOf(page).matchAll(/^#+ (.*)$/gm), ([, heading = '']) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  )
}

function linksOf(page: string): { file: string; anchor: string | undefined }[] {
  return Array.from(proseOf(page).matchAll(/\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)/g), ([, path, anchor]) => ({
    file: path ? join(dirname(page), path) : page,
    anchor,
  }))
}

test.each(['README.md', 'CHANGELOG.md', ...pagesIn('docs'), ...pagesIn('examples')])(
  'the links in %s resolve',
  (page) => {
    const broken = linksOf(page).filter(
      ({ file, anchor }) => !existsSync(file) || (anchor !== undefined && !anchorsOf(file).includes(anchor)),
    )
    expect(broken).toEqual([])
  },
)

test('the index lists every page of the manual', () => {
  const listed = linksOf('docs/README.md').map(({ file }) => file)
  expect(['docs/README.md', ...listed].sort()).toEqual(pagesIn('docs').sort())
})
