import { MAX_PASSWORD_BYTES } from '../../auth/logins.ts'
import { ConfigError } from '../../config/config-error.ts'

/** One line of standard input, without its line ending or the byte order mark that Windows puts first. */
export async function readPassword(): Promise<Buffer> {
  if (process.stdin.isTTY) {
    throw new ConfigError('A terminal would show the password. Pipe it in: read -rs P; printf %s "$P" | waypost user …')
  }
  // Latin-1 keeps every byte as it is.
  let text = ''
  for await (const chunk of process.stdin.setEncoding('latin1')) {
    text += chunk
    if (text.length > 2 * MAX_PASSWORD_BYTES) break
  }
  const password = text.replace(/^\xef\xbb\xbf/, '').replace(/[\r\n]+$/, '')
  if (password === '') throw new ConfigError('The password on standard input is empty.')
  if (/[\r\n\0]/.test(password)) throw new ConfigError('The password on standard input must be one line of UTF-8.')
  if (password.length > MAX_PASSWORD_BYTES) {
    throw new ConfigError(`A password may take ${MAX_PASSWORD_BYTES} bytes at most.`)
  }
  return Buffer.from(password, 'latin1')
}
