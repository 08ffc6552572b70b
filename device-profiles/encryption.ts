import { createDecipheriv } from 'node:crypto'
import type { Advertisement } from './ble-profile.ts'
import { MissingKeyError, WrongKeyError } from './reading.ts'

/** The associated data of MiBeacon, and of the formats that followed its example. */
export const MIBEACON_HEADER = Uint8Array.of(0x11)

interface Sealed {
  nonce: Uint8Array[]
  ciphertext: Uint8Array
  tag: Uint8Array
  header?: Uint8Array
}

export function keyOf({ key }: Advertisement, sizeBytes = 16): Uint8Array {
  if (!key) throw new MissingKeyError("the frame is encrypted; give the device's key")
  if (key.length !== sizeBytes) {
    throw new WrongKeyError(`the key has ${key.length * 2} hex digits, and this device needs one of ${sizeBytes * 2}`)
  }
  return key
}

export function wrongKey(): WrongKeyError {
  return new WrongKeyError('the key does not fit this frame; check that it is the current key of this device')
}

/** Most significant first, as an address is written. */
export function addressBytes({ address }: Advertisement): Buffer {
  return Buffer.from(address.replaceAll(':', ''), 'hex')
}

/** AES-128 in CCM mode. */
export function unseal(key: Uint8Array, { nonce, ciphertext, tag, header }: Sealed): Buffer {
  const decipher = createDecipheriv('aes-128-ccm', key, Buffer.concat(nonce), { authTagLength: tag.length })
  decipher.setAuthTag(tag)
  if (header) decipher.setAAD(header, { plaintextLength: ciphertext.length })
  const plaintext = decipher.update(ciphertext)
  try {
    decipher.final()
  } catch {
    throw wrongKey()
  }
  return plaintext
}
