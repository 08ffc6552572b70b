import { writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { loadSite } from '../../gateway/config/load-site.ts'
import { EventTypes } from '../../gateway/event-types/event-types.ts'
import { Registry } from '../../gateway/site/registry/registry.ts'
import { problemsOf, writeConfig } from '../cli/config-folder.ts'
import { manualClock } from '../support/manual-clock.ts'

function reason(schemas, payload) {
  const registry = new Registry({ gateway: 'hall', clock: manualClock(), stored: [], save() {} })
  const types = new EventTypes(registry)
  for (const [index, schema] of [schemas].flat().entries()) registry.set('types', `t${index}`, { topic: '#', schema })
  return types.refusalOf({ topic: 'a', payload: Buffer.from(payload), retain: false })?.message
}

const objects = JSON.stringify(Array.from({ length: 5000 }, (_, n) => ({ n })))
const draft7 = { $schema: 'http://json-schema.org/draft-07/schema#', items: [{ type: 'string' }] }
const referring = { $defs: { 'a b': { type: 'integer' } }, items: { $ref: '#/$defs/a%20b' } }

test.each([
  [{ properties: { a: { required: ['b'] } } }, '{"a":{"b":1}}', '{"a":{}}', 'field "a.b" is missing'],
  [{ required: ['constructor'] }, '{"constructor":1}', '{}', 'field "constructor" is missing'],
  [{ additionalProperties: false }, '\ufeff{}', '{"__proto__":1}', 'field "__proto__" is not allowed'],
  [{ multipleOf: 0.1 }, '21.3', '21.35', 'the payload must be multiple of 0.1'],
  [{ const: { a: 1 } }, '{"a":1.0}', '{"valueOf":1}', 'must be {"a":1}'],
  [{ format: 'date' }, '"2024-02-29"', '"2023-02-29"', 'must match format "date"'],
  [{ pattern: '^(a+)+$' }, '"aa"', `"${'a'.repeat(5000)}!"`, 'must match pattern'],
  [{ allOf: [{ pattern: '\\u00e9' }, { pattern: 'b' }] }, '"xéb"', '"é"', 'must match pattern "b"'],
  [{ pattern: '[a-z]{900}!' }, '1', `"${'a'.repeat(60_000)}"`, 'more than 500000 steps'],
  [{ items: { allOf: Array(200).fill({ type: 'object' }) } }, '[{}]', objects, 'more than 500000 steps'],
  [{ uniqueItems: true }, objects, '[{"a":1,"b":2},{"b":2,"a":1}]', 'must not hold an item twice'],
  [draft7, '["a",1]', '[1]', 'field "0" must be string'],
  [referring, '[1]', '[1,1.5]', 'field "1" must be integer'],
  [[{ minimum: 1 }, { maximum: 2 }], '2', '3', 'type "t1": the payload must be <= 2'],
  [{}, '['.repeat(32) + ']'.repeat(32), '['.repeat(30_000) + ']'.repeat(30_000), 'nested more than 32'],
  [{}, '1'.padEnd(64_000), '1'.padEnd(64_001), 'larger than 64000 bytes'],
  [{}, '"é"', [0x22, 0xe9, 0x22], 'not UTF-8'],
])('payloads are held to their schema: case %#', (schema, good, bad, cause) => {
  expect(reason(schema, good)).toBeUndefined()
  expect(reason(schema, bad)).toContain(cause)
})

test('a type that this gateway cannot compile lets nothing through', () => {
  expect(reason({ newKeyword: 1 }, '1')).toContain('cannot be checked by this gateway: schema.newKeyword')
})

const doubling = Object.fromEntries(
  Array.from({ length: 12 }, (_, n) => [`d${n}`, n ? { allOf: Array(2).fill({ $ref: `#/$defs/d${n - 1}` }) } : {}]),
)

test.each([
  ['requierd: [a]', '6: types.t.schema.requierd: unknown keyword. Did you mean "required"?'],
  ['properties: { a: { type: strng } }', '6: types.t.schema.properties.a.type: must be one of "array"'],
  ['$ref: other.json', '6: types.t.schema.$ref: must point inside this schema'],
  ['$ref: "#/$defs/none"', '6: types.t.schema.$ref: there is no schema at'],
  ['items: { $ref: "#" }', '6: types.t.schema.items.$ref: a schema may not refer to itself'],
  ['$async: true', '6: types.t.schema.$async: this keyword is not supported'],
  ['pattern: (?=a)', '6: types.t.schema.pattern: error parsing regexp'],
  ['pattern: a{900}b{900}', '6: types.t.schema.pattern: the pattern has more than 1000 states'],
  ['format: phone', '6: types.t.schema.format: unknown format'],
  ['$schema: draft-04', '6: types.t.schema.$schema: unknown draft'],
  [`description: ${'a'.repeat(32_000)}`, '4: types.t.schema: is larger than 32000 bytes'],
  [`$defs: ${JSON.stringify(doubling)}`, '4: types.t.schema: has more than 500 subschemas'],
])('a bad schema is an error with its line: case %#', (line, problem) => {
  const yaml = `types:\n  t:\n    topic: a\n    schema:\n      title: T\n      ${line}`
  expect(problemsOf(loadSite, yaml)).toEqual([expect.stringContaining(problem)])
})

test('too many types, and a filter that nothing can match, are errors', () => {
  const lines = Array.from({ length: 101 }, (_, n) => `  t${n}: { topic: ${n ? 'a' : '$at/hall/a'}, schema: {} }`)
  expect(problemsOf(loadSite, `types:\n${lines.join('\n')}`)).toEqual([
    expect.stringContaining('2: types.t0.topic: would match nothing'),
    '102: types.t100: a site holds at most 100 types.',
  ])
})

test('numbers in a schema are numbers however JSON may spell them', () => {
  const { site } = loadSite(writeConfig('types: { 1.0: { topic: 1.0, schema: { enum: [1.0, 1e3, 007, "2"] } } }'))
  expect(site.types).toEqual({ '1.0': { topic: '1.0', schema: { enum: [1, 1000, '007', '2'] } } })
})

test('a schema file is read as editors save it, and its errors name both files', () => {
  const file = writeConfig('types:\n  t: { topic: a, schema: t.json }')
  const schemaFrom = (text) => {
    writeFileSync(join(dirname(file), 't.json'), text)
    return loadSite(file).site.types.t.schema
  }
  expect(() => loadSite(file)).toThrow(/:2: types.t.schema: .*t.json: cannot be read/)
  expect(schemaFrom('\ufeff{\r\n\t"enum": [\r\n\t\t0.50\r\n\t]\r\n}')).toEqual({ enum: [0.5] })
  expect(() => schemaFrom('{\n"requierd": []}')).toThrow(/:2: types.t.schema: .*t.json:2: requierd: unknown keyword/)
  expect(() => schemaFrom('{"enum": [\n1 2]}')).toThrow(/t.json:2: not valid JSON/)
})
