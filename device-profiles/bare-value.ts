import { DecodeError, type Press, type RawQuantities } from './reading.ts'

/** The quantities that are true or false. */
export const STATES = ['open', 'motion', 'leak', 'lowBattery']
const TRUE = /^(1|true|on|yes|open(ed)?|wet|leak|flood|motion|detected|occupied)$/i
const FALSE = /^(0|false|off|no|closed?|dry|clear|none|idle)$/i
const UNAVAILABLE = /^(-?nan|null|unavailable|unknown|)$/i

/** Tried in this order, so that `battery_voltage` is a voltage and `door_battery` a battery. */
const quantityNames: [quantity: string, words: RegExp][] = [
  ['voltage', /\b(voltage|volts?)\b/],
  ['battery', /\b(battery|batt)\b/],
  ['temperature', /\b(temperature|temp)\b/],
  ['humidity', /\b(humidity|hum)\b/],
  ['pressure', /\bpressure\b/],
  ['illuminance', /\b(illuminance|lux)\b/],
  ['moisture', /\bmoisture\b/],
  ['co2', /\bco2\b/],
  ['pm25', /\bpm ?2 ?5\b/],
  ['pm10', /\bpm ?10\b/],
  ['heartRate', /\bheart ?rate\b/],
  ['current', /\bcurrent\b/],
  ['energy', /\benergy\b/],
  ['power', /\bpower\b/],
  ['leak', /\b(leak|flood)\b/],
  ['motion', /\b(motion|pir|occupancy|presence)\b/],
  ['button', /\b(button|doorbell|pendant)\b/],
  ['open', /\b(open|door|window)\b/],
]

/** The quantity that a name such as `freezer_temperature` speaks of. */
export function quantityIn(name: string): string | undefined {
  const words = name.toLowerCase().replace(/[^a-z0-9]+/g, ' ')
  return quantityNames.find(([, pattern]) => pattern.test(words))?.[0]
}

/** Reads a payload that is one value. */
export function readBareValue(quantity: string, payload: string): RawQuantities {
  const text = payload.trim().replace(/^"(.*)"$/, '$1')
  if (UNAVAILABLE.test(text)) return {}
  if (quantity === 'button') return { button: FALSE.test(text) ? undefined : pressIn(text) }
  if (STATES.includes(quantity)) {
    if (TRUE.test(text) || FALSE.test(text)) return { [quantity]: TRUE.test(text) }
    throw new DecodeError(`${quantity} must be a word such as ON or OFF, not ${JSON.stringify(text.slice(0, 32))}`)
  }
  if (/^[+-]?\d{1,15}([.,]\d+)?$/.test(text)) return { [quantity]: Number(text.replace(',', '.')) }
  throw new DecodeError(`${quantity} must be a number, not ${JSON.stringify(text.slice(0, 32))}`)
}

/** Somebody has pressed it, whatever the device calls that, unless the word is for letting go. */
export function pressIn(action: string): Press | undefined {
  if (action === '' || /release/i.test(action)) return undefined
  return /double/i.test(action) ? 'double' : /long|hold/i.test(action) ? 'long' : 'press'
}
