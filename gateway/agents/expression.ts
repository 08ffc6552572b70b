import { Buffer, isUtf8 } from 'node:buffer'
import { aclString, slString } from '../sessions/delivery/conversation.ts'

export const MAX_ACL_BYTES = 256_000
export const MAX_NESTING = 32

const [SPACE, QUOTE, HASH, OPEN, CLOSE, BACKSLASH] = [0x20, 0x22, 0x23, 0x28, 0x29, 0x5c]
const BARE = /^(?:[+-]?\d+(?:\.\d+)?|(?![#\d@-])[!#-'*-~]+)$/

/** What ACL's string form and SL are both made of: a word or number, a string's bytes, or a list. */
export type Expression = string | Buffer | Expression[]

/** Its message says what was not understood. */
export class AclError extends Error {}

interface ReadOptions {
  maxBytes?: number
  /** Strings in Latin-1 are given in UTF-8 all the same. */
  encoding?: 'utf8' | 'latin1'
  /** Is filled with the outermost list's items, so that those before a fault are known. */
  items?: Expression[]
}

/** Reads exactly one expression, in one pass. Throws only `AclError`. */
export function readExpression(input: Uint8Array, options: ReadOptions = {}): Expression {
  const { maxBytes = MAX_ACL_BYTES, encoding = 'utf8', items = [] } = options
  if (input.length > maxBytes) throw new AclError(`a message may take ${maxBytes} bytes at most`)
  const bytes = Buffer.from(input.buffer, input.byteOffset, input.length)
  let at = 0

  const fail = (what: string): never => {
    throw new AclError(`${what} at byte ${at}`)
  }
  const peek = (): number | undefined => {
    while ((bytes[at] as number) <= SPACE) at++
    return bytes[at]
  }
  const inUtf8 = (raw: Buffer): Buffer => (encoding === 'utf8' ? raw : Buffer.from(raw.toString(encoding)))

  function quoted(): Buffer {
    let end = bytes.indexOf(QUOTE, at + 1)
    while (end > 0 && bytes[end - 1] === BACKSLASH) end = bytes.indexOf(QUOTE, end + 1)
    if (end < 0) fail('a string has no closing quote')
    const text = bytes.toString('latin1', at + 1, end).replaceAll('\\"', '"')
    at = end + 1
    return inUtf8(Buffer.from(text, 'latin1'))
  }

  function counted(): Buffer {
    const [head, digits] =
      /^#(\d+)"/.exec(bytes.toString('latin1', at, at + 16)) ?? fail('# must be followed by a length and a quote')
    const start = at + head.length
    if (start + Number(digits) > bytes.length) fail('a string is shorter than its length says')
    at = start + Number(digits)
    return inUtf8(bytes.subarray(start, at))
  }

  function next(depth: number): Expression {
    const first = peek()
    if (first === undefined) return fail(depth > 0 ? 'a closing parenthesis is missing' : 'there is nothing to read')
    if (first === CLOSE) return fail('a closing parenthesis is unexpected')
    if (first === QUOTE) return quoted()
    if (first === HASH) return counted()
    const start = at
    if (first !== OPEN) {
      while ((bytes[at] as number) > SPACE && bytes[at] !== OPEN && bytes[at] !== CLOSE) at++
      return bytes.toString(encoding, start, at)
    }
    if (depth >= MAX_NESTING) fail(`parentheses are nested more than ${MAX_NESTING} deep`)
    const list = depth === 0 ? items : []
    for (at++; peek() !== CLOSE; ) list.push(next(depth + 1))
    at++
    return list
  }

  const expression = next(0)
  if (peek() !== undefined) fail('there is more after the end')
  return expression
}

/** The items of a list, as far as they can be read. */
export function readableItems(input: Uint8Array): Expression[] {
  const items: Expression[] = []
  try {
    readExpression(input.subarray(0, MAX_ACL_BYTES), { items })
  } catch (error) {
    if (!(error instanceof AclError)) throw error
  }
  // The last may have been cut short.
  return input.length > MAX_ACL_BYTES ? items.slice(0, -1) : items
}

/** A word that could be misread is written as a string. */
export function writeExpression(expression: Expression, language: 'acl' | 'sl' = 'acl'): string {
  if (Array.isArray(expression)) return `(${expression.map((each) => writeExpression(each, language)).join(' ')})`
  if (typeof expression === 'string' && BARE.test(expression)) return expression
  return (language === 'acl' ? aclString : slString)(expression.toString())
}

/** Users' text, which is always written as a string. */
export function literal(text: string): Buffer {
  return Buffer.from(text)
}

export function textOf(expression: Expression | undefined): string | undefined {
  if (Array.isArray(expression)) return writeExpression(expression)
  if (Buffer.isBuffer(expression) && !isUtf8(expression)) throw new AclError('a string is not UTF-8')
  return expression?.toString()
}

/** The first word of a list, in lower case, since keywords may be in any. */
export function headOf(expression: Expression | undefined): string | undefined {
  return Array.isArray(expression) && typeof expression[0] === 'string' ? expression[0].toLowerCase() : undefined
}

/** The parameters of `(head :name value …)`, by their names in lower case. */
export function slotsOf(expression: Expression | undefined, head: string): Map<string, Expression> {
  if (!Array.isArray(expression) || headOf(expression) !== head) throw new AclError(`expected (${head} …)`)
  const slots = new Map<string, Expression>()
  for (let at = 1; at < expression.length; at += 2) {
    const [name, value] = [expression[at], expression[at + 1]]
    if (typeof name !== 'string' || name[0] !== ':' || value === undefined)
      throw new AclError(`item ${at} of ${head.slice(0, 40)} is not a :parameter with a value`)
    const key = name.slice(1).toLowerCase()
    if (slots.has(key)) throw new AclError(`${name.slice(0, 40)} is given twice`)
    slots.set(key, value)
  }
  return slots
}

/** The members of a `set` or `sequence`. One may stand alone, as in some of FIPA's examples. */
export function membersOf(expression: Expression | undefined): Expression[] {
  if (expression === undefined) return []
  const head = headOf(expression)
  return head === 'set' || head === 'sequence' ? (expression as Expression[]).slice(1) : [expression]
}
