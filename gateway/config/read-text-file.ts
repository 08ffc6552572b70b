import { isUtf8 } from 'node:buffer'
import { readFileSync, statSync } from 'node:fs'
import { ConfigError } from './config-error.ts'

const MAX_FILE_BYTES = 4_000_000

const CAUSES: Record<string, string> = {
  ENOENT: 'there is no such file',
  ENOTDIR: 'there is no such file',
  EACCES: 'this user may not read it',
}

/** Reads text as any editor saves it: UTF-8 or UTF-16, with or without a BOM, with any line endings. */
export function readTextFile(file: string, maxBytes = MAX_FILE_BYTES): string {
  const text = decode(file, readBytes(file, maxBytes))
    .replace(/^\ufeff+/, '')
    .replace(/\r*\n|\r/g, '\n')
  const nul = text.indexOf('\0')
  if (nul < 0) return text
  const line = text.slice(0, nul).split('\n').length
  throw new ConfigError(`${file}:${line}: holds zero bytes, so it is damaged or not a text file.`)
}

function readBytes(file: string, maxBytes: number): Buffer {
  let cause: string
  try {
    const stats = statSync(file)
    if (stats.isDirectory()) cause = 'it is a folder'
    else if (!stats.isFile()) cause = 'it is not a regular file'
    else if (stats.size > maxBytes) cause = `it is larger than ${maxBytes / 1e6} MB`
    else return readFileSync(file)
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException
    cause = CAUSES[code] ?? message
  }
  throw new ConfigError(`${file}: cannot be read: ${cause}.`)
}

function decode(file: string, bytes: Buffer): string {
  const [first, second] = bytes
  if (bytes.length % 2 === 0) {
    if ((first === 0xff && second === 0xfe) || (first && second === 0)) return bytes.toString('utf16le')
    if ((first === 0xfe && second === 0xff) || (first === 0 && second)) return bytes.swap16().toString('utf16le')
  }
  const text = bytes.toString('utf8')
  if (isUtf8(bytes)) return text
  // Guessing a code page would silently change names, and with them topics.
  const line = text.slice(0, text.indexOf('\ufffd')).split('\n').length
  throw new ConfigError(`${file}:${line}: has a character that is not UTF-8. Save the file as UTF-8.`)
}
