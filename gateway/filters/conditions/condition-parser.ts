import { defaultFilterLimits, enforceLimit, type FilterLimits } from '../filter-limits.ts'
import { type ArithmeticOperator, type Comparison, type Condition, envelopeNames } from './condition.ts'
import { conditionError, type Token, tokenize } from './condition-tokens.ts'
import { parseInstantMs } from './instant.ts'
import { likeCost, toLikePattern } from './like.ts'
import { Measures } from './measures.ts'

const comparisons: Comparison[] = ['=', '!=', '<', '<=', '>', '>=']

/** Reads an unescaped condition, or throws a `FilterError`. */
export function parseCondition(text: string, limits: FilterLimits = defaultFilterLimits): Condition {
  enforceLimit(limits, 'conditionLength', text.length)
  return new ConditionParser(tokenize(text), limits).parse()
}

/** Recursive descent: each rule calls the one that binds next more tightly. */
class ConditionParser {
  readonly #tokens: Token[]
  readonly #limits: FilterLimits
  readonly #measures = new Measures()
  #position = 0
  #nesting = 0
  #likeCost = 0

  constructor(tokens: Token[], limits: FilterLimits) {
    this.#tokens = tokens
    this.#limits = limits
  }

  parse(): Condition {
    const condition = this.#disjunction()
    if (this.#next.type !== 'end') throw this.#expected('an operator or the end')
    return this.#asTest(condition)
  }

  #disjunction(): Condition {
    return this.#joined('or', () => this.#joined('and', () => this.#negation()))
  }

  #joined(type: 'and' | 'or', operand: () => Condition): Condition {
    let last = operand()
    const earlier: Condition[] = []
    while (this.#nextIs(type)) {
      earlier.push(this.#asTest(last))
      this.#position++
      last = operand()
    }
    return earlier.length === 0 ? last : { type, operands: [...earlier, this.#asTest(last)] }
  }

  #negation(): Condition {
    if (!this.#take('not')) return this.#predicate()
    return { type: 'not', operand: this.#asTest(this.#nested(() => this.#negation())) }
  }

  #predicate(): Condition {
    const left = this.#sum()
    const operator = this.#take(...comparisons)
    if (operator) {
      const right = this.#sum()
      return { type: 'compare', operator, left: this.#against(right, left), right: this.#against(left, right) }
    }
    const isNullTest = this.#take('is')
    const negated = this.#take('not')
    const test = isNullTest ? this.#nullTest(left) : this.#keywordTest(left)
    if (test) return negated ? { type: 'not', operand: test } : test
    if (negated) throw this.#expected('"in", "between" or "like"')
    return left
  }

  #nullTest(operand: Condition): Condition {
    const token = this.#next
    if (token.type !== 'literal' || token.value !== null) throw this.#expected('"null"')
    this.#position++
    return { type: 'isNull', operand }
  }

  #keywordTest(operand: Condition): Condition | undefined {
    if (this.#take('between')) return this.#between(operand)
    if (this.#take('in')) return this.#in(operand)
    if (this.#take('like')) return this.#like(operand)
    return undefined
  }

  #between(operand: Condition): Condition {
    const low = this.#against(operand, this.#sum())
    this.#require('and')
    const high = this.#against(operand, this.#sum())
    return { type: 'between', operand: this.#against(isTime(low) ? low : high, operand), low, high }
  }

  #in(operand: Condition): Condition {
    this.#require('(')
    const options: Condition[] = []
    do options.push(this.#against(operand, this.#sum()))
    while (this.#take(','))
    this.#require(')')
    return { type: 'in', operand, options }
  }

  #like(operand: Condition): Condition {
    const { offset } = this.#next
    if (isTime(operand)) throw conditionError('compare $time with <, > or between rather than like', offset)
    const typed = this.#string('a pattern in single quotes')
    const escapeCharacter = this.#take('escape') && this.#string('a character in single quotes')
    if (escapeCharacter !== undefined && [...escapeCharacter].length !== 1) {
      throw conditionError('the escape of a like pattern must be one character', offset)
    }
    const pattern = toLikePattern(typed, escapeCharacter)
    if (pattern === undefined) throw conditionError('the like pattern ends in its escape character', offset)
    this.#likeCost += likeCost(pattern)
    enforceLimit(this.#limits, 'likeCost', this.#likeCost)
    return { type: 'like', operand, pattern }
  }

  #sum(): Condition {
    return this.#arithmetic(['+', '-'], () => this.#arithmetic(['*', '/', '%'], () => this.#signed()))
  }

  #arithmetic(operators: ArithmeticOperator[], operand: () => Condition): Condition {
    const first = operand()
    const steps: { operator: ArithmeticOperator; operand: Condition }[] = []
    for (let operator = this.#take(...operators); operator; operator = this.#take(...operators)) {
      steps.push({ operator, operand: this.#measures.asStep(first, operand()) })
    }
    return steps.length === 0 ? first : { type: 'arithmetic', first, steps }
  }

  #signed(): Condition {
    const operator = this.#take('+', '-')
    if (!operator) return this.#primary()
    const operand = this.#nested(() => this.#signed())
    if (this.#measures.has(operand)) return operator === '-' ? this.#measures.negated(operand) : operand
    if (operand.type === 'literal' && typeof operand.value === 'number') {
      // Subtracting avoids -0, which JSON cannot hold.
      return { type: 'literal', value: operator === '-' ? 0 - operand.value : operand.value }
    }
    return { type: 'arithmetic', first: { type: 'literal', value: 0 }, steps: [{ operator, operand }] }
  }

  #primary(): Condition {
    if (this.#take('(')) {
      const inner = this.#nested(() => this.#disjunction())
      this.#require(')')
      return inner
    }
    const token = this.#next
    if (token.type !== 'literal' && token.type !== 'name') throw this.#expected('a name or a value')
    this.#position++
    if (token.type === 'literal' && token.unit) return this.#measures.literal(token.value as number, token.unit, token)
    if (token.type === 'literal') return { type: 'literal', value: token.value }
    if (!token.text.startsWith('$')) return { type: 'field', path: token.path }
    const name = envelopeNames.find((known) => known === token.text)
    if (name) return { type: 'envelope', name }
    throw conditionError(`"${token.text}" is not one of ${envelopeNames.join(', ')}`, token.offset)
  }

  /** Makes `operand` comparable with `other`, which changes it only if it has a unit or `other` is `$time`. */
  #against(other: Condition, operand: Condition): Condition {
    if (this.#measures.has(operand)) return this.#measures.against(other, operand)
    if (!isTime(other) || isTime(operand)) return operand
    if (operand.type !== 'literal') return { type: 'instant', operand }
    if (typeof operand.value !== 'string') return operand
    const value = parseInstantMs(operand.value)
    if (value !== undefined) return { type: 'literal', value }
    throw conditionError(`'${operand.value}' is not an ISO 8601 time such as '2030-01-31T08:00:00Z'`, this.#next.offset)
  }

  /** Refuses what could never be true or false, such as a sum with nothing to compare it to. */
  #asTest(condition: Condition): Condition {
    const isNumberOrText =
      condition.type === 'literal'
        ? typeof condition.value === 'number' || typeof condition.value === 'string'
        : condition.type === 'arithmetic' || condition.type === 'envelope'
    if (isNumberOrText) throw this.#expected('a comparison')
    return condition
  }

  #nested(rule: () => Condition): Condition {
    enforceLimit(this.#limits, 'conditionNesting', ++this.#nesting)
    const condition = rule()
    this.#nesting--
    return condition
  }

  #string(description: string): string {
    const token = this.#next
    if (token.type !== 'literal' || typeof token.value !== 'string') throw this.#expected(description)
    this.#position++
    return token.value
  }

  get #next(): Token {
    // The `end` token is never consumed.
    return this.#tokens[this.#position] as Token
  }

  #nextIs(symbol: string): boolean {
    const token = this.#next
    return token.type === 'symbol' && token.symbol === symbol
  }

  #take<Wanted extends string>(...symbols: Wanted[]): Wanted | undefined {
    const taken = symbols.find((symbol) => this.#nextIs(symbol))
    if (taken) this.#position++
    return taken
  }

  #require(symbol: string): void {
    if (!this.#take(symbol)) throw this.#expected(`"${symbol}"`)
  }

  #expected(description: string): Error {
    const { type, text, offset } = this.#next
    return conditionError(`expected ${description} but found ${type === 'end' ? 'the end' : `"${text}"`}`, offset)
  }
}

function isTime(operand: Condition): boolean {
  if (operand.type === 'arithmetic') return isTime(operand.first)
  return operand.type === 'envelope' && operand.name === '$time'
}
