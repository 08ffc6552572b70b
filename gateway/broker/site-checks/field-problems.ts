import { STATES } from '../../../device-profiles/bare-value.ts'
import { bitsOf, layoutOf } from '../../devices/decoding/declared-field.ts'
import type { Problem } from '../../site/problem.ts'
import type { FieldDefinition, Literal, ProfileMatch } from '../../site/profile-definition.ts'

const MAX_LISTED_VALUES = 256
/** A reading, or a line of `waypost decode ble`, has these already. */
const RESERVED = ['device', 'profile', 'time', 'timeUncertain', 'place', 'address', 'error', 'counter', 'encrypted']
const PRESSES: Literal[] = ['press', 'double', 'long']

/** What is wrong with one field of a site's own profile. Paths start inside the field. */
export function* fieldProblems(
  name: string,
  field: FieldDefinition,
  match: ProfileMatch | undefined,
): Iterable<Problem> {
  const given = (keys: (keyof FieldDefinition)[]): string[] => keys.filter((key) => field[key] !== undefined)
  const refuse = (keys: (keyof FieldDefinition)[], message: string): Problem[] =>
    given(keys).map((key) => ({ path: [key], message }))
  const source = match ? 'offset' : 'path'

  if (RESERVED.includes(name)) yield { path: [], message: `"${name}" is reserved. Choose another name.` }
  const misplaced = match
    ? refuse(['path'], 'is for MQTT, and "match" makes this a BLE profile. Use "offset".')
    : refuse(['offset', 'type', 'bits'], 'is for BLE. Give the profile a "match", or use "path" for MQTT.')
  if (misplaced.length > 0) return yield* misplaced

  if (field.value !== undefined) {
    yield* refuse(
      [source, 'type', 'bits', 'scale', 'add', 'unavailable', 'map'],
      'has no effect beside "value". Remove one.',
    )
  } else if (field[source] === undefined) {
    yield { path: [], message: `needs "${source}", to say where the value is, or a constant "value".` }
  } else if (field.map) {
    yield* refuse(['scale', 'add'], 'has no effect beside "map". Remove one.')
  } else if (name === 'button') {
    yield { path: [], message: 'needs a "map" that says which values are presses, such as { 1: press, 2: double }.' }
  }
  if (Math.max(Object.keys(field.map ?? {}).length, field.unavailable?.length ?? 0) > MAX_LISTED_VALUES) {
    yield { path: [], message: `"map" and "unavailable" hold at most ${MAX_LISTED_VALUES} values each.` }
  }
  yield* wrongResults(name, field)
  if (match) yield* layoutProblems(field, match)
}

function* wrongResults(name: string, { value, map = {} }: FieldDefinition): Iterable<Problem> {
  const allowed = name === 'button' ? PRESSES : STATES.includes(name) ? [true, false] : undefined
  const results = Object.entries(map).map(([key, result]): [string[], Literal] => [['map', key], result])
  if (value !== undefined) results.push([['value'], value])
  for (const [path, result] of results) {
    if (allowed && !allowed.includes(result))
      yield { path, message: `${name} is ${allowed.join(' or ')}, not "${result}".` }
  }
}

function* layoutProblems(field: FieldDefinition, { length }: ProfileMatch): Iterable<Problem> {
  if (field.offset === undefined) return
  const { sizeBytes } = layoutOf(field)
  const bits = bitsOf(field)
  if (length !== undefined && field.offset + sizeBytes > length) {
    yield {
      path: ['offset'],
      message: `the value ends at byte ${field.offset + sizeBytes - 1}, and a frame of ${length} bytes at byte ${length - 1}.`,
    }
  }
  if (bits && field.type?.startsWith('float')) yield { path: ['bits'], message: 'needs an integer type.' }
  else if (bits && bits.low + bits.count > sizeBytes * 8) {
    yield {
      path: ['bits'],
      message: `${field.type ?? 'uint8'} has only bits 0-${sizeBytes * 8 - 1}. Choose a wider "type".`,
    }
  }
}
