import { FilterError } from '../filter-error.ts'
import { type Unit, unitNamed, unitNames } from './units.ts'

/** `text` is as it was typed, and `offset` is where. */
export type Token = { text: string; offset: number } & (
  | { type: 'symbol' /** An operator, punctuation, or a keyword in lower case. */; symbol: string }
  | { type: 'literal'; value: string | number | boolean | null; unit?: Unit }
  | { type: 'name'; path: string[] }
  | { type: 'end' }
)

const keywords = new Set(['and', 'or', 'not', 'in', 'between', 'like', 'escape', 'is'])
const constants = new Map([
  ['true', true],
  ['false', false],
  ['null', null],
])

const space = /\s*/y
const number = /(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?/iy
const unit = / ?[\p{L}°][\p{L}\p{N}]*/uy
const string = /'(?:[^']|'')*'(?!')/y
const name = /(?:[\p{L}_$][\p{L}\p{M}\p{N}_]*|`[^`]+`)(?:\.(?:[\p{L}\p{M}\p{N}_]+|`[^`]+`))*/uy
const nameLevel = /`([^`]+)`|[^.`]+/g
const symbol = /<=|>=|<>|!=|=(?!=)|[<>+\-*/%(),]/y

const hints = new Map([
  ["'", 'the string is not closed'],
  ['`', 'the name is empty or not closed'],
  ['"', 'write strings in single quotes'],
  ['=', 'write = rather than =='],
  ['&', 'write "and" rather than &&'],
  ['|', 'write "or" rather than ||'],
  ['!', 'write "not" rather than !'],
])

export function conditionError(problem: string, offset: number): FilterError {
  return new FilterError(`${problem} (at character ${offset + 1} of the condition)`)
}

/** Splits a condition into tokens, the last of which is `end`. The caller bounds its length. */
export function tokenize(source: string): Token[] {
  const tokens: Token[] = []
  for (let offset = 0; ; ) {
    offset += textAt(space, source, offset).length
    if (offset === source.length) return [...tokens, { type: 'end', text: '', offset }]
    const token = tokenAt(source, offset)
    tokens.push(token)
    offset += token.text.length
  }
}

function tokenAt(source: string, offset: number): Token {
  let text = textAt(number, source, offset)
  if (text) return numberToken(text, textAt(unit, source, offset + text.length), offset)
  text = textAt(string, source, offset)
  if (text) return { type: 'literal', value: text.slice(1, -1).replaceAll("''", "'"), text, offset }
  text = textAt(name, source, offset)
  if (text) return wordToken(text, offset)
  text = textAt(symbol, source, offset)
  if (text) return { type: 'symbol', symbol: text === '<>' ? '!=' : text, text, offset }
  const character = source.charAt(offset)
  throw conditionError(hints.get(character) ?? `unexpected ${JSON.stringify(character)}`, offset)
}

function numberToken(text: string, suffix: string, offset: number): Token {
  const value = Number(text)
  if (!Number.isFinite(value)) throw conditionError('the number is too large', offset)
  const known = unitNamed(suffix.trim())
  if (known) return { type: 'literal', value, unit: known, text: text + suffix, offset }
  if (suffix && suffix[0] !== ' ' && !keywords.has(suffix.toLowerCase())) {
    throw conditionError(`"${suffix}" is not a unit; choose from ${unitNames.join(', ')}`, offset)
  }
  return { type: 'literal', value, text, offset }
}

function wordToken(text: string, offset: number): Token {
  const word = text.toLowerCase()
  if (keywords.has(word)) return { type: 'symbol', symbol: word, text, offset }
  const value = constants.get(word)
  if (value !== undefined) return { type: 'literal', value, text, offset }
  return { type: 'name', path: Array.from(text.matchAll(nameLevel), ([bare, quoted]) => quoted ?? bare), text, offset }
}

function textAt(pattern: RegExp, source: string, offset: number): string {
  pattern.lastIndex = offset
  return pattern.exec(source)?.[0] ?? ''
}
