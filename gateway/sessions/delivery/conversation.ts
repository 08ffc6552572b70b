import { Buffer, isAscii, isUtf8 } from 'node:buffer'
import type { Entry } from '../../log/entry.ts'
import { addressedTo, asDelivered } from '../private-topic.ts'
import type { Delivery } from './delivery.ts'

export const ACL_TOPIC = '$me/acl'
/** It gives each conversation a subscription and deliveries of its own, though two may have the same filter. */
export const ACL_PREFIX = '$acl/'
const BACKSLASH = 0x5c

/** The fipa-subscribe conversation that a subscription serves. It is saved and handed over with the options. */
export interface Conversation {
  key: string
  /** The parameters that each `inform` begins with, in the string form. */
  header: string
}

/** A conversation's filter as its agent wrote it. */
export function withoutAclPrefix(text: string): string {
  return text.startsWith(ACL_PREFIX) ? text.slice(text.indexOf('/', ACL_PREFIX.length) + 1) : text
}

/** FIPA's only escape is `\"`, so text that ends in a backslash cannot be quoted. */
export function slString(text: string): string {
  return text.endsWith('\\') ? countedString(text) : `"${text.replaceAll('"', '\\"')}"`
}

/** Readers differ on where `\\"` ends a string, so it is avoided wherever all of them count alike. */
export function aclString(text: string): string {
  return text.includes('\\"') && Buffer.byteLength(text) === text.length ? countedString(text) : slString(text)
}

/** JADE counts characters for bytes. The spaces are what it then takes too many. */
function countedString(text: string): string {
  const bytes = Buffer.byteLength(text)
  return `#${bytes}"${text}${' '.repeat(bytes - text.length)}`
}

/** An event as its agent is sent it. */
export function informOf({ header }: Conversation, clientId: string, { retain }: Delivery, entry: Entry): Entry {
  const bytes = Buffer.from(entry.payload.buffer, entry.payload.byteOffset, entry.payload.length)
  // JADE would take the spaces after a counted string for content.
  const isText = bytes.at(-1) === BACKSLASH ? isAscii(bytes) : isUtf8(bytes)
  const content = isText
    ? `:content ${aclString(bytes.toString())}`
    : `:X-JADE-Encoding Base64 :content "${bytes.toString('base64')}"`
  const about = `:X-topic ${aclString(asDelivered(entry.topic))}${retain ? ' :X-retained true' : ''}`
  const payload = Buffer.from(`(inform ${header} ${about} ${content})`)
  const expiresAfterMs = entry.extras?.expiresAfterMs
  const extras = expiresAfterMs === undefined ? undefined : { expiresAfterMs }
  return { ...entry, topic: addressedTo(clientId, ACL_TOPIC), payload, extras }
}
