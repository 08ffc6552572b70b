import { createContext, Script } from 'node:vm'
import {
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSContext,
  type QuickJSHandle,
  type QuickJSSyncVariant,
  type QuickJSWASMModule,
  type VmCallResult,
} from 'quickjs-emscripten-core'
import { z } from 'zod'
import {
  type Call,
  MAX_OUTPUT_BYTES,
  MAX_OUTPUTS_A_CALL,
  MAX_STATE_BYTES,
  type Outcome,
  type Sandbox,
} from '../../rules/active/sandbox.ts'
import { APPLET_PROGRAM, asFunction } from './applet-program.ts'

declare const WebAssembly: {
  Memory: new (pages: { initial: number; maximum: number }) => { grow(pages: number): number }
}

/** 16 MB, the least that this build takes. It cannot grow, which is what limits the code's memory. */
const MEMORY_PAGES = 256
const STACK_BYTES = 48 << 10
/** QuickJS asks whether to go on after every 10,000 jumps and calls. Counting is the same on any machine. */
const MAX_POLLS = 50
/** It does not ask from inside most built-in functions, so V8 cuts those off. */
const CALL_MS = 100
const MAX_ERROR_LENGTH = 300
const OUT_OF_MEMORY = 'it ran out of memory: the sandbox has 16 MB'
const NO_MODULES = 'the code is a plain script, with no import or export: write function onEvent(event, applet)'
/** For the names that a programmer may expect to find. */
const ADVICE: [missing: RegExp, advice: string][] = [
  [/^'?console'? is not defined/, 'there is no console: use applet.emit(value) to see a value'],
  [/^'?(module|exports|require)'? is not defined/, NO_MODULES],
  [/^'?set(Timeout|Interval)'? is not defined/, 'there are no timers: keep event.time in applet.state, and compare'],
]

const within = (bytes: number, error: string): z.ZodString =>
  z.string().refine((text) => Buffer.byteLength(text) <= bytes, { error })
const effectsShape = z.object({
  state: within(MAX_STATE_BYTES, `its state is over ${MAX_STATE_BYTES} bytes`),
  outputs: z
    .array(z.tuple([z.enum(['send', 'emit']), within(MAX_OUTPUT_BYTES, `a message is over ${MAX_OUTPUT_BYTES} bytes`)]))
    .max(MAX_OUTPUTS_A_CALL),
})

/** The code has failed, and QuickJS is still sound. */
class CodeError extends Error {}

/** QuickJS in WebAssembly, with no function of the host's. It holds one subscription at a time, which has all its memory. */
class QuickJsSandbox implements Sandbox {
  isBroken = false
  private loaded: { subscription: string; context: QuickJSContext; handles: QuickJSHandle[] } | undefined
  private polls = 0
  private code = ''
  private readonly watched = { action: (): string => '' }
  private readonly script = new Script('action()')

  constructor(
    private readonly quickJs: QuickJSWASMModule,
    private readonly callMs: number | undefined,
    private readonly memory: { hasRunOut: boolean },
  ) {
    createContext(this.watched)
    // V8 compiles each function at its first use, which must not count against the first subscription.
    const input = { handler: 'onEvent', envelope: {}, text: '{}' } as const
    this.evaluate({ subscription: '', code: 'function onEvent(e, a) { a.emit(e) }', params: '{}', state: '{}', input })
  }

  run(call: Call): Outcome {
    const startMs = performance.now()
    const tookMs = (): number => performance.now() - startMs
    try {
      this.watched.action = (): string => this.evaluate(call)
      const result = this.script.runInContext(this.watched, { timeout: this.callMs })
      const { data, error } = effectsShape.safeParse(JSON.parse(result))
      return data ? { effects: data, tookMs: tookMs() } : { error: error.issues[0]?.message ?? '', tookMs: tookMs() }
    } catch (error) {
      // What is left after a lack of memory cannot be counted on to be freed.
      this.isBroken = !(error instanceof CodeError) || error.message === OUT_OF_MEMORY
      if ((error as { code?: string }).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT')
        return { error: `a call ran out of time: it may take ${this.callMs} ms`, mayBeStall: true, tookMs: tookMs() }
      if (error instanceof CodeError) return { error: error.message, tookMs: tookMs() }
      const cause = error instanceof RangeError ? 'stack overflow' : (error as Error).message
      return { error: `it broke the sandbox: ${cause.slice(0, MAX_ERROR_LENGTH)}`, tookMs: tookMs() }
    }
  }

  private evaluate({ subscription, code, ...call }: Call): string {
    this.polls = 0
    this.code = code
    this.memory.hasRunOut = false
    const { context, handles } = this.loaded?.subscription === subscription ? this.loaded : this.load(subscription)
    if (handles.length < 3) {
      for (const handle of handles.splice(0)) handle.dispose()
      handles.push(this.value(context, context.evalCode(APPLET_PROGRAM, 'waypost', { type: 'global', strict: true })))
      handles.push(this.value(context, context.evalCode(asFunction(code), 'code', { type: 'global' })))
      const [program, compiled] = handles as [QuickJSHandle, QuickJSHandle]
      handles.push(this.value(context, context.callFunction(program, context.undefined, compiled)))
    }
    const result = context
      .newString(JSON.stringify(call))
      .consume((text) => context.callFunction(handles[2] as QuickJSHandle, context.undefined, text))
    return this.value(context, result).consume((text) => context.getString(text))
  }

  private load(subscription: string): NonNullable<QuickJsSandbox['loaded']> {
    for (const handle of this.loaded?.handles ?? []) handle.dispose()
    this.loaded?.context.dispose()
    const context = this.quickJs.newContext()
    context.runtime.setMaxStackSize(STACK_BYTES)
    context.runtime.setInterruptHandler(() => ++this.polls > MAX_POLLS)
    this.loaded = { subscription, context, handles: [] }
    return this.loaded
  }

  private value(context: QuickJSContext, result: VmCallResult<QuickJSHandle>): QuickJSHandle {
    if (!result.error) return result.value
    const hasLooped = this.polls > MAX_POLLS
    const thrown: unknown = result.error.consume((handle) => (hasLooped ? undefined : context.dump(handle)))
    if (hasLooped) throw new CodeError(`a call ran out of time: it may take ${MAX_POLLS * 10_000} steps`)
    throw new CodeError(described(thrown, this.code, this.memory.hasRunOut))
  }
}

function described(thrown: unknown, code: string, hasRunOut: boolean): string {
  const { name, message, stack } = Object(thrown)
  // With no room even for an error, QuickJS throws null, or cannot describe what it threw.
  if (hasRunOut && (thrown === null || thrown === '')) return OUT_OF_MEMORY
  if (message === 'out of memory' && (hasRunOut || name === 'InternalError')) return OUT_OF_MEMORY
  const line = typeof stack === 'string' ? /\bcode:(\d+)/.exec(stack)?.[1] : undefined
  const isError = typeof name === 'string' && typeof message === 'string'
  const text = isError ? `${name}: ${message}` : typeof thrown === 'object' ? JSON.stringify(thrown) : String(thrown)
  const isModule =
    name === 'SyntaxError' && /(^|[;}])\s*(export|import)\b/.test(code.split('\n')[Number(line) - 1] ?? '')
  const advice = isModule ? NO_MODULES : isError && ADVICE.find(([missing]) => missing.test(message))?.[1]
  const where = line ? ` (line ${line.slice(0, 6)})` : ''
  return `it threw ${text.slice(0, MAX_ERROR_LENGTH) || '""'}${where}${advice ? `; ${advice}` : ''}`
}

/** Without `isTimed`, as in the simulator, only the count of steps ends a call. */
export async function loadQuickJs(isTimed = true): Promise<Sandbox> {
  // Its types describe the CommonJS build.
  const build = (await import('@jitl/quickjs-wasmfile-release-sync')).default as unknown as QuickJSSyncVariant
  const wasmMemory = new WebAssembly.Memory({ initial: MEMORY_PAGES, maximum: MEMORY_PAGES })
  const memory = { hasRunOut: false }
  // Only the attempt to grow tells a lack of memory from the code's own `throw null`.
  wasmMemory.grow = (): never => {
    memory.hasRunOut = true
    throw new RangeError(OUT_OF_MEMORY)
  }
  const quickJs = await newQuickJSWASMModuleFromVariant(newVariant(build, { wasmMemory: wasmMemory as never }))
  return new QuickJsSandbox(quickJs, isTimed ? CALL_MS : undefined, memory)
}
