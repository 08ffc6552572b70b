import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished } from 'vitest'
import { ConfigError } from '../../gateway/config/config-error.ts'

export function writeConfig(content, name = 'test.yaml') {
  const folder = mkdtempSync(join(tmpdir(), 'waypost-config-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  writeFileSync(join(folder, name), content)
  return join(folder, name)
}

/** The lines of the error that `load` gives for `content`, from the line number on. */
export function problemsOf(load, content) {
  const file = writeConfig(content)
  try {
    load(file)
  } catch (error) {
    expect(error).toBeInstanceOf(ConfigError)
    return error.message.split('\n').map((line) => line.replace(`${file}:`, ''))
  }
  return []
}
