import { Buffer } from 'node:buffer'
import type { Message } from '../message.ts'
import type { Condition } from './condition.ts'
import { evaluate, readAttribute } from './condition-evaluator.ts'
import { LargeJson } from './large-json.ts'
import { fieldNames, ownField, payloadFields } from './payload-fields.ts'

export const OUTLINE_BYTES = 2048
const MAX_TEXT_LENGTH = 128

/** The small fields of a payload that could not be sent, by which conditions decide who has missed it. */
export interface PayloadOutline {
  /** A JSON object. */
  fields: Uint8Array
  /** A field that it lacks, at or under one of these paths, may have been in the payload. */
  omitted: string[][]
}

/** Outer fields come first, so that one large member does not crowd out the rest. */
export function outlineOf(payload: Uint8Array): PayloadOutline {
  const fields: Record<string, unknown> = Object.create(null)
  const omitted: string[][] = []
  const holders = [{ path: [] as string[], source: payloadFields(payload), copy: fields }]
  let room = OUTLINE_BYTES - 2
  for (const { path, source, copy } of holders) {
    for (const key of fieldNames(source)) {
      const value = ownField(source, key)
      const isKept = isSmall(value)
      // It covers both the field and a later note that some of it is omitted.
      const bytes = Buffer.byteLength(JSON.stringify([...path, key, key, isKept ? value : null]))
      if (bytes > room) {
        omitted.push(path)
        break
      }
      room -= bytes
      if (isKept) copy[key] = value
      else if (isObject(value)) {
        const inner = Object.create(null)
        copy[key] = inner
        holders.push({ path: [...path, key], source: value, copy: inner })
      } else omitted.push([...path, key])
    }
  }
  return { fields: new TextEncoder().encode(JSON.stringify(fields)), omitted }
}

/** Whether the condition was true of the message that had this outline. Undefined if the outline does not tell. */
export function heldFor(condition: Condition, envelope: Message, outline: PayloadOutline): boolean | undefined {
  const message = { ...envelope, payload: outline.fields }
  const isOmitted = (node: Condition): boolean =>
    node.type === 'field'
      ? readAttribute(node, message) === undefined &&
        outline.omitted.some((path) => path.every((key, depth) => key === node.path[depth]))
      : operandsOf(node).some(isOmitted)
  const comesTo = (node: Condition, outcome: boolean): boolean | undefined => {
    if (node.type === 'not') return comesTo(node.operand, !outcome)
    if (node.type !== 'and' && node.type !== 'or')
      return isOmitted(node) ? undefined : evaluate(node, message) === outcome
    const answers = node.operands.map((operand) => comesTo(operand, outcome))
    const decisive = (node.type === 'or') === outcome
    return answers.includes(decisive) ? decisive : answers.includes(undefined) ? undefined : !decisive
  }
  return comesTo(condition, true)
}

function isSmall(value: unknown): boolean {
  if (typeof value === 'string') return value.length <= MAX_TEXT_LENGTH
  return value === null || typeof value === 'boolean' || Number.isFinite(value)
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && !(value instanceof LargeJson ? value.isArray : Array.isArray(value))
}

function operandsOf(node: Condition): Condition[] {
  switch (node.type) {
    case 'literal':
    case 'field':
    case 'envelope':
      return []
    case 'and':
    case 'or':
      return node.operands
    case 'compare':
      return [node.left, node.right]
    case 'between':
      return [node.operand, node.low, node.high]
    case 'in':
      return [node.operand, ...node.options]
    case 'arithmetic':
      return [node.first, ...node.steps.map(({ operand }) => operand)]
    default:
      return [node.operand]
  }
}
