import type { Message } from '../message.ts'
import type { ArithmeticOperator, Attribute, Comparison, Condition } from './condition.ts'
import { parseInstantMs } from './instant.ts'
import { likeMatches } from './like.ts'
import { ownField, payloadFields } from './payload-fields.ts'

/** SQL's three truth values: undefined is unknown. */
type Truth = boolean | undefined

/** Whether the condition is true of the message. Unknown is not true. */
export function holds(condition: Condition, message: Message): boolean {
  return evaluate(condition, message) === true
}

/** Undefined if the message has no such attribute, or has it as JSON null. */
export function readAttribute(attribute: Attribute, message: Message): unknown {
  if (attribute.type === 'field') {
    let value: unknown = payloadFields(message.payload)
    for (const key of attribute.path) value = ownField(value, key)
    return value ?? undefined
  }
  switch (attribute.name) {
    case '$topic':
      return message.topic
    case '$place':
      return message.location?.place
    case '$publisher':
      return message.publisher
    case '$time':
      return message.time
  }
}

export function evaluate(node: Condition, message: Message): unknown {
  switch (node.type) {
    case 'literal':
      return node.value ?? undefined
    case 'field':
    case 'envelope':
      return readAttribute(node, message)
    case 'and':
      return combine(false, node.operands, (operand) => evaluate(operand, message))
    case 'or':
      return combine(true, node.operands, (operand) => evaluate(operand, message))
    case 'not': {
      const value = evaluate(node.operand, message)
      return typeof value === 'boolean' ? !value : undefined
    }
    case 'compare':
      return compare(node.operator, evaluate(node.left, message), evaluate(node.right, message))
    case 'between': {
      const value = evaluate(node.operand, message)
      const fromLow = compare('>=', value, evaluate(node.low, message))
      const toHigh = compare('<=', value, evaluate(node.high, message))
      return toHigh === false ? false : fromLow && toHigh
    }
    case 'in': {
      const value = evaluate(node.operand, message)
      return combine(true, node.options, (option) => compare('=', value, evaluate(option, message)))
    }
    case 'isNull':
      return evaluate(node.operand, message) === undefined
    case 'like': {
      const value = evaluate(node.operand, message)
      return typeof value === 'string' ? likeMatches(node.pattern, value) : undefined
    }
    case 'arithmetic': {
      let result = evaluate(node.first, message)
      for (const { operator, operand } of node.steps) result = calculate(operator, result, evaluate(operand, message))
      return result
    }
    case 'instant': {
      const value = evaluate(node.operand, message)
      return typeof value === 'string' ? parseInstantMs(value) : value
    }
  }
}

/** One `decisive` operand settles the answer: false for `and`, true for `or`. Failing that, one unknown does. */
function combine(decisive: boolean, operands: Condition[], truthOf: (operand: Condition) => unknown): Truth {
  let result: Truth = !decisive
  for (const operand of operands) {
    const truth = truthOf(operand)
    if (truth === decisive) return decisive
    if (typeof truth !== 'boolean') result = undefined
  }
  return result
}

/** Nothing is converted: values of different types compare as unknown, and so do objects and arrays. */
function compare(operator: Comparison, left: unknown, right: unknown): Truth {
  if (typeof left !== typeof right || left === undefined || typeof left === 'object') return undefined
  if (operator === '=') return left === right
  if (operator === '!=') return left !== right
  if (typeof left === 'boolean') return undefined
  const a = left as number | string
  const b = right as number | string
  switch (operator) {
    case '<':
      return a < b
    case '<=':
      return a <= b
    case '>':
      return a > b
    case '>=':
      return a >= b
  }
}

const operations: Record<ArithmeticOperator, (left: number, right: number) => number> = {
  '+': (left, right) => left + right,
  '-': (left, right) => left - right,
  '*': (left, right) => left * right,
  '/': (left, right) => left / right,
  '%': (left, right) => left % right,
}

/** Dividing by zero, or overflowing, gives unknown. */
function calculate(operator: ArithmeticOperator, left: unknown, right: unknown): number | undefined {
  if (typeof left !== 'number' || typeof right !== 'number') return undefined
  const result = operations[operator](left, right)
  return Number.isFinite(result) ? result : undefined
}
