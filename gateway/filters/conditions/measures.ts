import type { Condition } from './condition.ts'
import { conditionError, type Token } from './condition-tokens.ts'
import { converted, dimensionOf, type Unit } from './units.ts'

interface Measure {
  amount: number
  unit: Unit
  token: Token
}

/** The numbers of one condition that carry a unit. Each becomes a plain literal in the readings' own unit. */
export class Measures {
  readonly #byLiteral = new Map<Condition, Measure>()

  has(literal: Condition): boolean {
    return this.#byLiteral.has(literal)
  }

  literal(amount: number, unit: Unit, token: Token): Condition {
    const value = converted(amount, unit)
    if (!Number.isFinite(value)) throw conditionError('the number is too large', token.offset)
    const literal: Condition = { type: 'literal', value }
    this.#byLiteral.set(literal, { amount, unit, token })
    return literal
  }

  /** The sign comes before the conversion: -4degF is -20 °C. */
  negated(literal: Condition): Condition {
    const { amount, unit, token } = this.#byLiteral.get(literal) as Measure
    return this.literal(-amount, unit, token)
  }

  /** Compared with a difference, 9degF is 5 degrees and not -12.8 °C. */
  against(other: Condition, literal: Condition): Condition {
    const subtracts =
      other.type === 'arithmetic' && other.steps.some((step) => step.operator === '-' && step.operand.type === 'field')
    return this.#fitted(other, literal, subtracts ? 'difference' : 'level')
  }

  /** An operand that is added or subtracted is a difference, so its unit has no offset. */
  asStep(first: Condition, operand: Condition): Condition {
    return this.has(operand) ? this.#fitted(first, operand, 'difference') : operand
  }

  #fitted(other: Condition, literal: Condition, as: 'level' | 'difference'): Condition {
    const { amount, unit, token } = this.#byLiteral.get(literal) as Measure
    const quantity = other.type === 'field' ? (other.path.at(-1) as string) : ''
    if ((dimensionOf(quantity) ?? unit.dimension) !== unit.dimension) {
      throw conditionError(`"${token.text}" is not a measure of ${quantity}`, token.offset)
    }
    return { type: 'literal', value: converted(amount, unit, as) }
  }
}
