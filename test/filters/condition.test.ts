import fc from 'fast-check'
import { expect, onTestFinished, test, vi } from 'vitest'
import { holds } from '../../gateway/filters/conditions/condition-evaluator.ts'
import { parseCondition } from '../../gateway/filters/conditions/condition-parser.ts'
import { likeMatches } from '../../gateway/filters/conditions/like.ts'
import { FilterError } from '../../gateway/filters/filter-error.ts'
import { exampleMessage } from './example-message.ts'

const reading = exampleMessage(
  {
    t: 9,
    device: 'fridge-1',
    note: "it's 50%",
    open: true,
    nothing: null,
    at: '2030-01-01T00:00:00Z',
    inner: { list: [4, 5] },
    'pm2.5': 3,
    température: 1,
  },
  { location: { place: 'home.hall' } },
)

/** Tells unknown from false by asking the opposite too. */
function truth(text, message = reading) {
  if (holds(parseCondition(text), message)) return true
  return holds(parseCondition(`not (${text})`), message) ? false : 'unknown'
}

test.each([
  't = 9 and t != 8 and t <> 8 and t < 10 and t <= 9 and t > 8.5 and t >= 9',
  't = 9 or t = 1 and t = 2',
  'NOT t = 1 AnD open = TRUE',
  '1 + 2 * t = 19 and (1 + 2) * t = 27 and t - 3 - 2 = 4 and t / 2 = 4.5 and t % 2 = 1 and -t = -9e0',
  't between 9 and 9 and t not between 1 and 8',
  "t in (1, 4 + 5) and device not in ('a', 'b')",
  "device like 'fridge%' and device like '%dge-_' and device not like 'Fridge%'",
  "note like 'it''s 50!%' escape '!'",
  "device > 'freezer'",
  'missing is null and nothing is null and inner is not null',
  'inner.list.1 = 5 and `pm2.5` = 3 and température = 1',
  'constructor is null and __proto__ is null and inner.list.length is null and device.length is null',
  'open',
  'missing = 1 or t = 9',
  "$topic = 'a/b' and $publisher like 'sensor%' and $place = 'home.hall'",
  "$time = '2030-01-02' and '2030-01-02T01:00+02:00' < $time and $time > at and $time = 1893542400000",
  "$time between '2030-01-01T23:59:59.5' and '2030-01-03' and $time - 86400000 = at",
])('%s is true', (text) => {
  expect(truth(text)).toBe(true)
})

test.each([
  't > 9',
  '(t = 9 or t = 1) and t = 2',
  'missing = 1 and t = 1',
  't between missing and 8',
  "device like 'fridge'",
  "device like 'fridge!_1' escape '!'",
])('%s is false', (text) => {
  expect(truth(text)).toBe(false)
})

test.each([
  'missing = 1',
  'missing != 1',
  'missing = missing',
  'nothing = null',
  'missing = 1 or t = 1',
  'missing = 1 and t = 9',
  "t = '9'",
  't',
  'open > false',
  'inner = inner',
  't in (1, null)',
  't between missing and 10',
  "t like '9'",
  't / 0 > 1',
  'device + 1 > 0',
  '$time > device',
])('%s is unknown', (text) => {
  expect(truth(text)).toBe('unknown')
})

test.each([
  [' 21.5\n', 'value = 21.5'],
  ['+05', 'value = 5'],
  ['ON', "value = 'ON'"],
  ['"ON"', "value = 'ON'"],
  ['true', 'value'],
  ['[7]', 'value.0 = 7'],
  ['{"value":3}', 'value = 3'],
  ['\ufeff{"t":3}', 't = 3 and value is null'],
  ['{"t":', "value like '{%' and t is null"],
  ['', 'value is null'],
  [Uint8Array.of(0xff, 0xfe), 'value is null'],
])('the payload %j has %s', (payload, text) => {
  expect(truth(text, exampleMessage(payload))).toBe(true)
})

test('a very deep payload is read without overflowing the stack', () => {
  const deep = `{"t":1,"a":${'['.repeat(200_000)}${']'.repeat(200_000)}}`
  expect(truth('t = 1', exampleMessage(deep))).toBe(true)
})

test('a payload is parsed once, and only if a field is read', () => {
  const message = exampleMessage({ t: 1 })
  const parse = vi.spyOn(JSON, 'parse')
  onTestFinished(() => parse.mockRestore())
  truth("$topic = 'x'", message)
  expect(parse).toHaveBeenCalledTimes(0)
  for (const text of ['t = 1', 't = 2', 'u = 3']) truth(text, message)
  expect(parse).toHaveBeenCalledTimes(1)
})

test.each([
  ['', 'expected a name or a value but found the end'],
  ['t > > 1', 'found ">" (at character 5'],
  ['(t > 1', 'expected ")"'],
  ['1 < t < 3', 'expected an operator or the end'],
  ['t + 1', 'expected a comparison'],
  ['t > 1 and 5', 'expected a comparison'],
  ['t == 1', 'write = rather than =='],
  ['a = "b"', 'single quotes'],
  ["a = 'b''", 'not closed'],
  ['t in ()', 'expected a name or a value'],
  ['t not 1', 'expected "in", "between" or "like"'],
  ['t is 1', 'expected "null"'],
  ['a like b', 'expected a pattern'],
  ["a like 'b!' escape '!'", 'ends in its escape'],
  ["a like 'b' escape ''", 'one character'],
  ['t > 46.4furlongs', '"furlongs" is not a unit'],
  ['battery > 3V', '"3V" is not a measure of battery'],
  ['t > 1e999', 'too large'],
  ['$topik = 1', 'not one of $topic'],
  ["$time > '2030-02-30'", 'not an ISO 8601 time'],
  [`${'('.repeat(33)}a${')'.repeat(33)}`, 'conditionNesting is 32'],
  [`${'not '.repeat(33)}a`, 'conditionNesting'],
  [`a = ${'-'.repeat(33)}1`, 'conditionNesting'],
  ['a'.repeat(4097), 'conditionLength is 4096'],
  [`a like '%${'x'.repeat(65)}' or b like '%${'x'.repeat(64)}'`, 'likeCost is 128'],
])('refusal %#: the cause is named', (text, cause) => {
  expect(() => parseCondition(text)).toThrow(FilterError)
  expect(() => parseCondition(text)).toThrow(cause)
})

test('like agrees with a regular expression', () => {
  const strings = (characters) => fc.string({ unit: fc.constantFrom(...characters), maxLength: 6 })
  fc.assert(
    fc.property(strings('ab😀%%_'), strings('ab😀'), (pattern, text) => {
      const expression = new RegExp(`^${pattern.replaceAll('%', '.*').replaceAll('_', '.')}$`, 'u')
      return likeMatches(pattern, text) === expression.test(text)
    }),
    { seed: 1, numRuns: 5000 },
  )
})

test('a pattern that would make a backtracking matcher explode is answered', () => {
  expect(likeMatches(`${'%a'.repeat(60)}%b`, 'a'.repeat(100_000))).toBe(false)
})

test('any jumble of tokens is refused, or gives a condition that survives JSON', () => {
  const words = "t a.b $time 1 -0 'x%' '2030-01-01' null true ( ) , = < - * and or not in is like between ' ` .".split(
    ' ',
  )
  let parsed = 0
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...words), { maxLength: 5 }), (tokens) => {
      try {
        const condition = parseCondition(tokens.join(' '))
        holds(condition, reading)
        expect(JSON.parse(JSON.stringify(condition))).toEqual(condition)
        parsed++
      } catch (error) {
        if (!(error instanceof FilterError)) throw error
      }
    }),
    { seed: 1, numRuns: 5000 },
  )
  expect(parsed).toBeGreaterThan(100)
})

test.each([
  ['temperature > 46.4degF', 'temperature > 8'],
  ['-4 °F >= temperature', '-20 >= temperature'],
  ['temperature between 275.15K and 8degc', 'temperature between 2 and 8'],
  ['inside - outside > 9degF', 'inside - outside > 5'],
  ['inside > outside + 9degF', 'inside > outside + 5'],
  [
    'voltage in (2400mV, 3V) or speed > 36kmh and pressure < 99kPa',
    'voltage in (2.4, 3) or speed > 10 and pressure < 990',
  ],
])('%s means %s', (withUnits, plain) => {
  expect(parseCondition(withUnits)).toEqual(parseCondition(plain))
})
