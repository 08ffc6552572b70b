import { MAX_OUTPUT_BYTES, MAX_OUTPUTS_A_CALL } from '../../rules/active/sandbox.ts'

/**
 * Runs inside the sandbox, and turns a subscription's code into a function from a call to its effects. The code can
 * tamper with all of this, so the gateway checks the result again.
 */
export const APPLET_PROGRAM: string = `(compiled) => (call) => {
  const { parse, stringify } = JSON
  const { params, state, input } = parse(call)
  const handlers = compiled()
  if (typeof handlers.onEvent !== 'function') throw new TypeError('the code must define onEvent(event, applet)')
  const outputs = []
  const output = (kind) => (value) => {
    const text = stringify(value)
    if (text === undefined) throw new TypeError(kind + ' takes a value that JSON can hold')
    if (text.length > ${MAX_OUTPUT_BYTES}) throw new RangeError(kind + ' takes ${MAX_OUTPUT_BYTES} bytes at most')
    if (outputs.length >= ${MAX_OUTPUTS_A_CALL}) throw new RangeError('a call may send and emit ${MAX_OUTPUTS_A_CALL} times at most')
    outputs.push([kind, text])
  }
  const applet = { params: parse(params), state: parse(state), send: output('send'), emit: output('emit') }
  if (input) {
    let value = input.text
    try { value = parse(value) } catch {}
    const result = input.handler === 'onEvent'
      ? handlers.onEvent.call(undefined, { ...input.envelope, payload: value }, applet)
      : handlers.onPeer?.call(undefined, value, applet, input.envelope)
    if (result instanceof Promise) throw new TypeError(input.handler + ' cannot be async')
  }
  return stringify({ state: stringify(applet.state) ?? '{}', outputs })
}`

/** The code runs anew for each call, so its variables are the same whether or not the gateway has restarted. */
export function asFunction(code: string): string {
  const found = (name: string): string => `${name}: typeof ${name} === 'function' ? ${name} : undefined`
  return `(function () { ${code}\n;return { ${found('onEvent')}, ${found('onPeer')} } })`
}
