import { Buffer } from 'node:buffer'
import { randomUUID } from 'node:crypto'
import sax from 'sax'
import { messageOf, replyHeader } from '../../agents/acl-message.ts'
import type { Expression } from '../../agents/expression.ts'
import { AclError, headOf, MAX_NESTING, readExpression, slotsOf } from '../../agents/expression.ts'
import { quote } from '../../base/refusal.ts'

export const MAX_ENVELOPE_BYTES = 32_000
const STRING_FORM = 'fipa.acl.rep.string.std'

/** The ACL message in a request of FIPA's HTTP transport, in UTF-8 and with a sender. Throws only `AclError`. */
export function unwrap(contentType: string, body: Buffer): Buffer {
  const [, quoted, bare] = /^multipart\/mixed\s*;.*?boundary=(?:"([^"]+)"|([^\s;]+))/i.exec(contentType) ?? []
  if (!quoted && !bare) throw new AclError('the content type must be multipart/mixed, with a boundary')
  const [, first, second] = `\r\n${body.toString('latin1')}`.split(`\r\n--${quoted ?? bare}`, 3)
  if (first === undefined || second === undefined) throw new AclError('there must be an envelope and a message')
  const envelope = readEnvelope(contentOf(first))
  const representation = envelope.get('acl-representation') ?? STRING_FORM
  if (representation !== STRING_FORM) throw new AclError(`${quote(representation)} is not read: use ${STRING_FORM}`)
  const charset =
    envelope.get('payload-encoding') ?? /^[^\n]*\n[^\n]*charset="?([\w-]+)/i.exec(second.slice(0, 500))?.[1] ?? 'UTF-8'
  if (!/^(utf-?8|us-ascii|iso-8859-1)$/i.test(charset)) throw new AclError(`${quote(charset)} is not read: use UTF-8`)

  const encoding = /^iso/i.test(charset) ? 'latin1' : 'utf8'
  const message = readExpression(contentOf(second), { encoding })
  if (!slotsOf(message, headOf(message) ?? 'performative').has('sender')) {
    const sender = envelope.get('from/agent-identifier/name')
    if (!sender) throw new AclError('the message has no sender')
    ;(message as Expression[]).push(':sender', ['agent-identifier', ':name', Buffer.from(sender)])
  }
  const acl = Buffer.from(rewrite(message), 'latin1')
  // Unless its names can be read, no not-understood could find its way back.
  replyHeader(messageOf(readExpression(acl)), '')
  return acl
}

/** One byte a character. Strings are counted, so that binary content stays as it is. */
function rewrite(expression: Expression): string {
  if (Array.isArray(expression)) return `(${expression.map(rewrite).join(' ')})`
  const bytes = Buffer.from(expression).toString('latin1')
  return typeof expression === 'string' ? bytes : `#${bytes.length}"${bytes}`
}

function contentOf(part: string): Buffer {
  const headersEnd = part.indexOf('\r\n\r\n')
  if (headersEnd < 0) throw new AclError('a part has no empty line after its headers')
  return Buffer.from(part.slice(headersEnd + 4), 'latin1')
}

/** Each field's text, by its path under `params`. The `params` with the highest index that has a field gives it. */
function readEnvelope(xml: Buffer): Map<string, string> {
  if (xml.length > MAX_ENVELOPE_BYTES) throw new AclError(`an envelope may take ${MAX_ENVELOPE_BYTES} bytes at most`)
  const fields: { index: number; path: string; text: string }[] = []
  const open: string[] = []
  let index = 0
  const parser = sax.parser(true, { trim: true })
  parser.onerror = ({ message }): never => {
    throw new AclError(`the envelope is not XML: ${message.split('\n')[0]}`)
  }
  parser.onopentag = ({ name, attributes }): void => {
    if (open.push(name) > MAX_NESTING) throw new AclError(`the envelope is nested more than ${MAX_NESTING} deep`)
    if (open[0] !== 'envelope') throw new AclError('the first part is not an <envelope>')
    if (open.length === 2) index = Number(attributes.index) || 0
  }
  parser.onclosetag = (): void => void open.pop()
  parser.ontext = (text): void => void fields.push({ index, path: open.slice(2).join('/'), text })
  parser.oncdata = parser.ontext
  parser.write(xml.toString().trim()).close()
  return new Map(fields.sort((a, b) => a.index - b.index).map(({ path, text }) => [path, text]))
}

/** The request that takes one of the gateway's messages to a platform. */
export function wrap(acl: Uint8Array, wallMs: number): { headers: Record<string, string>; body: string } {
  const { sender, receivers } = messageOf(readExpression(acl, { maxBytes: Number.POSITIVE_INFINITY }))
  const agent = (tag: string, name = ''): string =>
    `<${tag}><agent-identifier><name>${xmlText(name)}</name></agent-identifier></${tag}>`
  const fields = [
    ...receivers.map(({ name }) => agent('to', name)),
    agent('from', sender?.name),
    `<acl-representation>${STRING_FORM}</acl-representation>`,
    `<payload-length>${acl.length}</payload-length>`,
    '<payload-encoding>UTF-8</payload-encoding>',
    `<date>${new Date(wallMs).toISOString().replace(/[-:.]/g, '')}</date>`,
    ...receivers.map(({ name }) => agent('intended-receiver', name)),
  ]
  // No publisher can know it, so no event can end its own part.
  const boundary = randomUUID().replaceAll('-', '')
  const lines = [
    ...[`--${boundary}`, 'Content-Type: application/xml', ''],
    `<?xml version="1.0"?><envelope><params index="1">${fields.join('')}</params></envelope>`,
    ...[`--${boundary}`, 'Content-Type: application/text; charset=UTF-8', ''],
    ...[Buffer.from(acl).toString(), `--${boundary}--`, ''],
  ]
  const type = `multipart/mixed; boundary="${boundary}"`
  return {
    headers: { 'Content-Type': type, 'Cache-Control': 'no-cache', 'Mime-Version': '1.0' },
    body: lines.join('\r\n'),
  }
}

/** In ASCII, since JADE reads the envelope as Latin-1. XML cannot hold control characters at all. */
function xmlText(text: string): string {
  return text
    .replace(/[\p{Cc}\ufffe\uffff]/gu, '\ufffd')
    .replace(/[^ -~]|[<>&]/gu, (each) => `&#${each.codePointAt(0)};`)
}
