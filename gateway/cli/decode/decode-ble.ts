import { normaliseAddress } from '../../../device-profiles/address.ts'
import { decodeAdvertisement } from '../../../device-profiles/ble.ts'
import type { BleProfile } from '../../../device-profiles/ble-profile.ts'
import { JsonFields } from '../../../device-profiles/json-fields.ts'
import { DecodeError } from '../../../device-profiles/reading.ts'
import { siteProfiles } from '../../devices/decoding/site-profiles.ts'
import type { ProfileDefinition } from '../../site/profile-definition.ts'

export const MAX_LINE_CHARS = 65_536

export async function* decodeBleLines(
  input: AsyncIterable<string>,
  own: Record<string, ProfileDefinition> = {},
): AsyncIterable<string> {
  const profiles = siteProfiles(Object.entries(own)).ble
  let lineNumber = 0
  for await (const lines of splitLines(input)) {
    yield lines.map((line) => `${JSON.stringify(decodeLine(line, ++lineNumber, profiles))}\n`).join('')
  }
}

/** Of a line that is too long, only enough is kept to tell that it is. */
async function* splitLines(input: AsyncIterable<string>): AsyncIterable<string[]> {
  let unfinished = ''
  let afterReturn = false
  for await (const chunk of input) {
    // A CR LF pair may be split between two chunks.
    const text = afterReturn && chunk.startsWith('\n') ? chunk.slice(1) : chunk
    if (chunk !== '') afterReturn = chunk.endsWith('\r')
    const lines = (unfinished + text).split(/\r\n|\r|\n/)
    unfinished = (lines.pop() ?? '').slice(0, MAX_LINE_CHARS + 1)
    yield lines
  }
  if (unfinished !== '') yield [unfinished]
}

function decodeLine(line: string, lineNumber: number, profiles: readonly BleProfile[]): object {
  try {
    if (line.length > MAX_LINE_CHARS) throw new DecodeError(`longer than ${MAX_LINE_CHARS} characters`)
    if (line.trim() === '') throw new DecodeError('empty')
    const fields = new JsonFields(line.trim())
    const address = normaliseAddress(fields.string('address') ?? '')
    if (!address) throw new DecodeError('"address" must be a Bluetooth address, such as "c4:7c:8d:6a:10:07"')
    const key = fields.string('key') ? readHex(fields, 'key') : undefined
    const decoded = decodeAdvertisement({ address, data: readHex(fields, 'data'), key }, profiles)
    if (!decoded) throw new DecodeError('no profile recognises this advertisement')
    const { profile, quantities, ...marks } = decoded
    return { address, profile, ...quantities, ...marks }
  } catch (error) {
    if (error instanceof DecodeError) return { error: `line ${lineNumber}: ${error.message}` }
    throw error
  }
}

/** Takes the spellings that scanner apps use: `0x0201`, `02 01`, `02:01`, `02-01`. */
function readHex(fields: JsonFields, name: string): Uint8Array {
  const digits = fields.string(name)?.replace(/\b0x|[\s:-]/gi, '')
  if (digits === undefined || /[^0-9a-f]/i.test(digits))
    throw new DecodeError(`"${name}" must be a string of hex digits`)
  if (digits.length % 2 === 1) throw new DecodeError(`"${name}" has an odd number of hex digits`)
  return Buffer.from(digits, 'hex')
}
