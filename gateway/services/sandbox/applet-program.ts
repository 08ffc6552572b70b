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
  const contentOf = (value) => {
    if (typeof value !== 'object' || ArrayBuffer.isView(value)) return
    try { return stringify(value instanceof Map || value instanceof Set ? [...value] : value) } catch {}
  }
  if (input) {
    const before = handlers.variables().map(([, value]) => [value, contentOf(value)])
    let value = input.text
    try { value = parse(value) } catch {}
    const result = input.handler === 'onEvent'
      ? handlers.onEvent.call(undefined, { ...input.envelope, payload: value }, applet)
      : handlers.onPeer?.call(undefined, value, applet, input.envelope)
    if (result instanceof Promise) throw new TypeError(input.handler + ' cannot be async')
    handlers.variables().forEach(([name, value], at) => {
      if (!Object.is(value, before[at][0]) || contentOf(value) !== before[at][1])
        throw new TypeError('the top-level variable ' + name + ' has changed, but only applet.state lasts between calls: keep it there')
    })
  }
  return stringify({ state: stringify(applet.state) ?? '{}', outputs })
}`

const DECLARED = /\b(?:let|var|const)\s+([A-Za-z_$][\w$]*)|,\s*([A-Za-z_$][\w$]*)\s*(?:=(?![=>])|;|$)/gm
const RESERVED = new Set(
  `arguments await break case catch class const continue debugger default delete do else enum export extends false finally
  for function if implements import in instanceof interface let new null package private protected public return static
  super switch this throw true try typeof var void while with yield`.split(/\s+/),
)

/** Words that look declared. Those of inner scopes, strings and comments do no harm: they are undefined at the top. */
function declaredNames(code: string): string[] {
  const names = [...code.matchAll(DECLARED)].map(([, first, further]) => (first ?? further) as string)
  return [...new Set(names)].filter((name) => !RESERVED.has(name))
}

/** The code runs anew for each call, so its variables are the same whether or not the gateway has restarted. */
export function asFunction(code: string): string {
  const found = (name: string): string => `${name}: typeof ${name} === 'function' ? ${name} : undefined`
  const variables = declaredNames(code).map((name) => `['${name}', typeof ${name} === 'undefined' ? void 0 : ${name}]`)
  return `(function () { ${code}\n;return { ${found('onEvent')}, ${found('onPeer')}, variables: () => [${variables.join()}] } })`
}
