import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseDocument,
  type Scalar,
  visit,
  type YAMLError,
  type YAMLMap,
} from 'yaml'
import type { z } from 'zod'
import type { Problem } from '../site/problem.ts'
import { ConfigError } from './config-error.ts'
import { readTextFile } from './read-text-file.ts'

const MAX_NESTING = 64
const MAX_ALIAS_USES = 50_000
const JSON_LITERAL = /^(-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?|true|false)$/i
const CURLY_QUOTED = /^[“„‘].*[”“’]$/

const SYNTAX_ADVICE: Partial<Record<YAMLError['code'], string>> = {
  TAB_AS_INDENT: 'indented with a tab. YAML needs spaces.',
  MULTIPLE_DOCS: '"---" starts a second document. Keep everything in one.',
  BLOCK_AS_IMPLICIT_KEY:
    'cannot tell where this key belongs. Check the indentation, and quote a value that holds ": ".',
}

/** A YAML file that can say on which line each of its settings is. */
export class YamlFile {
  readonly #file: string
  readonly #holdsJson: (keys: unknown[]) => boolean
  readonly #lines = new LineCounter()
  readonly #document: Document
  /** As written, before any schema. */
  readonly content: unknown

  /**
   * Throws `ConfigError` if the file is unreadable or not YAML.
   * Under the keys for which `holdsJson` is true, `1.0` is a number, and does not keep its spelling.
   */
  constructor(file: string, holdsJson: (keys: unknown[]) => boolean = () => false) {
    this.#holdsJson = holdsJson
    this.#file = file
    this.#document = parseDocument(withPlainSpaces(readTextFile(file)), {
      lineCounter: this.#lines,
      merge: true,
      // Excerpts of the file could put a secret in the log.
      prettyErrors: false,
      // Checked here instead, as text and in linear time.
      uniqueKeys: false,
      logLevel: 'error',
    })
    this.#refuseSyntaxErrors()
    this.#checkNodes()
    try {
      this.content = this.#document.toJS({ maxAliasCount: MAX_ALIAS_USES })
    } catch (error) {
      throw new ConfigError(`${file}: ${(error as Error).message}.`)
    }
  }

  get name(): string {
    return this.#file
  }

  parse<T>(schema: z.ZodType<T>): T {
    const result = schema.safeParse(this.content)
    if (result.success) return result.data
    throw new ConfigError(this.describe(result.error.issues))
  }

  refuse(problems: readonly Problem[]): void {
    if (problems.length > 0) throw new ConfigError(this.describe(problems))
  }

  /** `file:line: path: message` for each problem, in the order of the file. */
  describe(problems: readonly Problem[]): string[] {
    return problems
      .map((problem) => ({ ...problem, offset: this.#offsetOf(problem.path) }))
      .sort((a, b) => a.offset - b.offset)
      .map(({ offset, path, message }) => this.#at(offset, path.length > 0 ? `${spell(path)}: ${message}` : message))
  }

  #at(offset: number, message: string): string {
    const visible = message.replace(/[\p{Cc}\u00a0\u200b\ufeff]/gu, (hidden) => `<U+${hex4(hidden.charCodeAt(0))}>`)
    return `${this.#file}:${this.#lineAt(offset)}: ${visible}`
  }

  #lineAt(offset: number): number {
    return Math.max(1, this.#lines.linePos(offset).line)
  }

  /** The start of the deepest part of `path` that the file has. */
  #offsetOf(path: readonly PropertyKey[]): number {
    let node: unknown = this.#document.contents
    let offset = startOf(node) ?? 0
    for (const step of path) {
      if (isAlias(node)) node = node.resolve(this.#document)
      const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.value === step) : undefined
      node = isSeq(node) ? node.items[Number(step)] : pair?.value
      offset = startOf(pair ? pair.key : node) ?? offset
    }
    return offset
  }

  #refuseSyntaxErrors(): void {
    // The parser only warns of an unknown `!tag`, but dropping one would change the value.
    const unknownTags = this.#document.warnings.filter(({ code }) => code === 'TAG_RESOLVE_FAILED')
    const firstOfLine = new Map<number, string>()
    for (const { code, message, pos } of [...this.#document.errors, ...unknownTags]) {
      const cause = code === 'TAG_RESOLVE_FAILED' ? 'a value that starts with "!" needs quotes.' : SYNTAX_ADVICE[code]
      const line = this.#lineAt(pos[0])
      if (!firstOfLine.has(line)) firstOfLine.set(line, this.#at(pos[0], cause ?? `not valid YAML: ${message}.`))
    }
    if (firstOfLine.size > 0) throw new ConfigError([...firstOfLine.values()])
  }

  #checkNodes(): void {
    const problems: string[] = []
    const complain = (node: unknown, message: string): void => void problems.push(this.#at(startOf(node) ?? 0, message))
    const anchors = new Map<string, Node>()
    visit(this.#document, {
      Node: (role, node, ancestors) => {
        // A level of keys is two ancestors: the mapping and the pair.
        if (ancestors.length > 2 * MAX_NESTING) {
          complain(node, `nested more than ${MAX_NESTING} levels deep.`)
          return visit.SKIP
        }
        if (isAlias(node)) {
          const target = anchors.get(node.source)
          if (!target) complain(node, 'a value that starts with "*" needs quotes, or an anchor ("&name") before it.')
          else if (ancestors.includes(target)) complain(node, `"*${node.source}" is inside its own anchor.`)
        } else if (node.anchor) anchors.set(node.anchor, node)
        if (isMap(node)) for (const [key, message] of this.#keyProblems(node)) complain(key, message)
        if (isScalar(node) && node.type === 'PLAIN' && CURLY_QUOTED.test(node.source ?? '')) {
          complain(node, 'curly quotes would become part of the value. Use straight ones.')
        }
        if (isScalar(node) && (role === 'key' || !this.#isJsonLiteral(node, ancestors)))
          keepSpelling(node, role === 'key')
        return undefined
      },
    })
    if (problems.length > 0) throw new ConfigError(problems)
  }

  #isJsonLiteral({ source = '' }: Scalar, ancestors: readonly unknown[]): boolean {
    return JSON_LITERAL.test(source) && this.#holdsJson(ancestors.filter(isPair).map(({ key }) => String(key)))
  }

  *#keyProblems(map: YAMLMap): Iterable<[key: unknown, message: string]> {
    const offsets = new Map<string | undefined, number>()
    for (const { key } of map.items) {
      if (!isScalar(key)) {
        yield [key, 'a key must be plain text. Put quotes around it.']
        continue
      }
      const earlier = offsets.get(key.source)
      if (earlier === undefined) offsets.set(key.source, startOf(key) ?? 0)
      else yield [key, `"${key.source}" is given twice: first on line ${this.#lineAt(earlier)}.`]
    }
  }
}

/** Text copied from a web page has no-break spaces where YAML needs plain ones: in indentation and after a key. */
function withPlainSpaces(text: string): string {
  return text.replace(/(?<=^|:)[- \u00a0]+/gm, (spaces) => spaces.replaceAll('\u00a0', ' '))
}

/** YAML reads the room `007` as 7 and the address `1234567890e1` as 12345678900. Such values go back to their text. */
function keepSpelling(scalar: Scalar, isKey: boolean): void {
  const { source, value } = scalar
  const isMergeKey = typeof value === 'symbol'
  if (isMergeKey || typeof value === 'string') return
  if (isKey || (value !== null && String(value) !== source)) scalar.value = source
}

function startOf(node: unknown): number | undefined {
  return isNode(node) ? node.range?.[0] : undefined
}

function spell(path: readonly PropertyKey[]): string {
  return path
    .map((step, index) => (typeof step === 'number' ? `[${step}]` : `${index ? '.' : ''}${String(step)}`))
    .join('')
}

function hex4(code: number): string {
  return code.toString(16).toUpperCase().padStart(4, '0')
}
