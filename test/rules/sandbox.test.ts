import { expect, test } from 'vitest'
import { loadQuickJs } from '../../gateway/services/sandbox/quickjs-sandbox.ts'

let sandbox = await loadQuickJs()
async function run(body, text = '{}') {
  if (sandbox.isBroken) sandbox = await loadQuickJs()
  const call = { subscription: body, code: `function onEvent(e, a) { ${body} }`, params: '{}', state: '{}' }
  return sandbox.run({ ...call, input: { handler: 'onEvent', envelope: {}, text } })
}

// On a busy machine, the clock may end a call before another limit does.
test.each([
  ['for (;;) {}', /out of time/],
  ['for (;;) try { for (;;) {} } catch {}', /out of time/],
  ['Array.prototype.indexOf.call({ length: 2 ** 50 }, 1)', /out of time/],
  ['/(a+)+b/.test("a".repeat(60))', /out of time/],
  ['throw { get message() { for (;;) {} } }', /threw|out of/],
  ['const all = []; for (;;) all.push(new Uint8Array(1e6))', /out of (memory|time)/],
  ['const all = []; for (;;) all.push({ a: [1, 2, 3] })', /out of (memory|time)/],
  ['const f = () => f() + 1; f()', /stack overflow/],
  ['eval("[".repeat(1e5))', /stack overflow/],
  ['a.state.all = "é".repeat(9000)', /state is over/],
  ['a.emit("x".repeat(5000))', /4096 bytes/],
  ['for (;;) a.send(1)', /32 times/],
  ['Array.prototype.toJSON = () => 1', /expected array/],
  ['return Promise.resolve()', /async/],
  ['throw "no"', /threw no/],
  ['throw null', /threw null/],
  ['throw ""', /threw ""/],
  ['throw Error("out of memory")', /threw Error/],
  ['console.log(1)', /line 1.*use applet\.emit/],
  ['setTimeout(() => {})', /no timers/],
])('%s fails with its cause, and the next subscription runs', async (body, cause) => {
  expect((await run(body)).error).toMatch(cause)
  expect((await run('a.emit(new Uint8Array(4e6).length)')).effects.outputs).toEqual([['emit', '4000000']])
})

test('the code reaches nothing of the host, nor of another subscription', async () => {
  await run('globalThis.secret = Object.prototype.secret = 1')
  const names = ['secret', 'process', 'require', 'fetch', 'setTimeout', 'std', 'os', 'console', 'WebAssembly']
  const body = `a.emit(${JSON.stringify(names)}.filter((name) => name in a.emit.constructor('return this')()))`
  expect((await run(body)).effects.outputs).toEqual([['emit', '[]']])
})

test("no publisher's payload can stop the code", async () => {
  for (const text of ['['.repeat(60_000), '{"a":'.repeat(12_000), '\0"\\\ufffd'])
    expect((await run('a.emit(e.payload.length)', text)).effects.outputs).toEqual([['emit', String(text.length)]])
})

async function runUntimed(code) {
  const input = { handler: 'onEvent', envelope: {}, text: '{}' }
  return (await loadQuickJs(false)).run({ subscription: code, code, params: '{}', state: '{}', input })
}

test.each([
  ['function onEvent() { let all; for (;;) all = { all, a: [1, 2, 3], b: {} } }', /out of memory/],
  ['\nexport function onEvent() {}', /line 2.*no import or export/],
  ['import fs from "fs"', /no import or export/],
  ['module.exports = {}', /no import or export/],
  ['let n = 0; function onEvent() { n++ }', /variable n .*applet\.state/],
  ['var a = 1, last\nfunction onEvent(e) { last = e }', /variable last /],
  ['const seen = new Set(); function onEvent() { seen.add(1) }', /variable seen /],
  ['const all = { n: [] }; function onEvent() { all.n.push(1) }', /variable all /],
])('%j is told its cause', async (code, cause) => {
  expect((await runUntimed(code)).error).toMatch(cause)
})

test('top-level constants and local variables are left alone', async () => {
  const code = `'use strict' // let this be, var in
    const LIMITS = { a: NaN, b: 2 }, loop = {}; loop.loop = loop; let n = 5
    function onEvent(e, a) { let n = 0; n += LIMITS.b; a.emit(n) }`
  expect((await runUntimed(code)).effects.outputs).toEqual([['emit', '2']])
})
