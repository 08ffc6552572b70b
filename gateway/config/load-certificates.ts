import { Buffer } from 'node:buffer'
import { createPrivateKey, X509Certificate } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { createSecureContext } from 'node:tls'
import { decodeText } from '../base/decode-text.ts'
import type { Certificates } from '../endpoint/tls-handshakes.ts'
import { ConfigError } from './config-error.ts'

interface CertificateFiles {
  cert: string
  key: string
  ca?: string | undefined
}

const readCauses: Record<string, string> = {
  ENOENT: 'there is no such file',
  EACCES: 'this user may not read it',
  EISDIR: 'it is a folder',
}

/** Reads the files of `mqtt.tls` and checks that they can serve. Throws `ConfigError`. */
export function loadCertificates(files: CertificateFiles): Certificates {
  const refusal = (setting: keyof CertificateFiles, why: string): ConfigError =>
    new ConfigError(`${files[setting]}: cannot be used as mqtt.tls.${setting}: ${why}.`)

  function read<Parsed>(
    setting: keyof CertificateFiles,
    what: string,
    parse: (pem: string) => Parsed,
  ): [Buffer, Parsed] {
    let bytes: Buffer
    try {
      bytes = Buffer.from(decodeText(readFileSync(files[setting] as string)))
    } catch (error) {
      const { code = '', message } = error as NodeJS.ErrnoException
      throw refusal(setting, readCauses[code] ?? message)
    }
    try {
      return [bytes, parse(bytes.toString())]
    } catch {
      throw refusal(setting, `it does not hold ${what} in PEM form`)
    }
  }

  const [cert, certificate] = read('cert', 'a certificate', (pem) => new X509Certificate(pem))
  const [key, privateKey] = read('key', 'a private key without a passphrase', createPrivateKey)
  // Node itself takes any text for an authority, and says nothing.
  const [ca] = files.ca === undefined ? [] : read('ca', 'a certificate', (pem) => new X509Certificate(pem))
  if (!certificate.checkPrivateKey(privateKey)) throw refusal('key', `it is not the key of ${files.cert}`)
  try {
    createSecureContext({ cert, key, ca })
  } catch (error) {
    throw refusal('cert', (error as Error).message)
  }
  return { cert, key, ca }
}
