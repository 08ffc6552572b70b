import { quote } from '../base/refusal.ts'
import type { Exchange } from './exchange.ts'
import { AclError, type Expression, headOf, readExpression } from './expression.ts'

/** The one expression in a message's SL content. `others` says what else the message could have been. */
export function slContent(exchange: Exchange, others: string): Expression[] {
  const language = exchange.text('language') ?? 'fipa-sl'
  if (!/^(fipa-)?sl[012]?$/i.test(language))
    throw new AclError(`the language ${quote(language)} is not known: use fipa-sl, or ${others}`)
  const { content } = exchange.message
  if (!content) throw new AclError('there is no :content')
  const whole = readExpression(content)
  const first = Array.isArray(whole) && whole.length === 1 && headOf(whole) === undefined ? whole[0] : whole
  if (headOf(first) === undefined)
    throw new AclError(`the content is not one SL expression: write that, or use ${others}`)
  return first as Expression[]
}
