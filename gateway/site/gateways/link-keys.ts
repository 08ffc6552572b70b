import { createHmac } from 'node:crypto'

/** The pre-shared key, in hex, for a secret or an uplink's key. One text gives different keys for the two uses. */
export function linkKeyOf(use: 'mesh' | 'uplink', text: string): string {
  return createHmac('sha256', text).update(`waypost ${use} key`).digest('hex')
}

/** Names a key without giving it away. */
export function keyIdOf(linkKey: string): string {
  return createHmac('sha256', linkKey).update('waypost key id').digest('hex').slice(0, 32)
}
