import { createCipheriv } from 'node:crypto'

const byte = (value) => value.toString(16).padStart(2, '0')
const field = (type, hex) => `${byte(1 + hex.length / 2)}${type}${hex}`

export const PRESS = '3a01'
export const battery = (percent) => `01${byte(percent)}`
export const numberedPress = (packetId) => `00${byte(packetId)}${PRESS}`
export const localName = (name) => field('09', Buffer.from(name).toString('hex'))

/** An advertising payload in hex, of BTHome objects in hex. */
export const bthome = (objects) => field('16', `d2fc44${objects}`)

export function encryptedBthome({ address, key }, counter, objects) {
  const count = Buffer.alloc(4)
  count.writeUInt32LE(counter)
  const nonce = Buffer.concat([Buffer.from(`${address.replaceAll(':', '')}d2fc45`, 'hex'), count])
  const cipher = createCipheriv('aes-128-ccm', Buffer.from(key, 'hex'), nonce, { authTagLength: 4 })
  const sealed = Buffer.concat([cipher.update(Buffer.from(objects, 'hex')), cipher.final(), count, cipher.getAuthTag()])
  return field('16', `d2fc45${sealed.toString('hex')}`)
}
