export type Comparison = '=' | '!=' | '<' | '<=' | '>' | '>='
export type ArithmeticOperator = '+' | '-' | '*' | '/' | '%'

/** What a condition can ask about a message besides its payload. */
export const envelopeNames = ['$topic', '$place', '$publisher', '$time'] as const
type EnvelopeName = (typeof envelopeNames)[number]

/** Something that is read from a message. */
export type Attribute = { type: 'field'; path: string[] } | { type: 'envelope'; name: EnvelopeName }

/** A parsed condition, or any part of one. Plain JSON, as it is stored and sent between gateways. */
export type Condition =
  | Attribute
  | { type: 'literal'; value: string | number | boolean | null }
  | { type: 'and' | 'or'; operands: Condition[] }
  | { type: 'not'; operand: Condition }
  | { type: 'compare'; operator: Comparison; left: Condition; right: Condition }
  | { type: 'between'; operand: Condition; low: Condition; high: Condition }
  | { type: 'in'; operand: Condition; options: Condition[] }
  | { type: 'isNull'; operand: Condition }
  // In `pattern`, a backslash makes the next character literal.
  | { type: 'like'; operand: Condition; pattern: string }
  // A list rather than a tree, so that a long sum is not a deep one.
  | { type: 'arithmetic'; first: Condition; steps: { operator: ArithmeticOperator; operand: Condition }[] }
  // An operand that is compared with `$time`: ISO 8601 text becomes Unix milliseconds.
  | { type: 'instant'; operand: Condition }
