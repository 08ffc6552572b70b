import { readBareValue } from './bare-value.ts'
import { JsonFields } from './json-fields.ts'
import type { MqttProfile } from './mqtt-profile.ts'
import type { Press, RawQuantities } from './reading.ts'

/** The first generation has a topic for each value. */
const bareTopics: [RegExp, string][] = [
  [/\/(sensor\/temperature|ext_temperature\/0)$/, 'temperature'],
  [/\/(sensor\/humidity|ext_humidity\/0)$/, 'humidity'],
  [/\/sensor\/battery$/, 'battery'],
  [/\/sensor\/lux$/, 'illuminance'],
  [/\/sensor\/flood$/, 'leak'],
  [/\/sensor\/motion$/, 'motion'],
  [/\/sensor\/state$/, 'open'],
  [/\/relay\/0\/power$/, 'power'],
]
const presses = new Map<string | undefined, Press>([
  ['S', 'press'],
  ['SS', 'double'],
  ['L', 'long'],
  ['single_push', 'press'],
  ['double_push', 'double'],
  ['long_push', 'long'],
])

export const shelly: MqttProfile = {
  name: 'shelly',
  usualTopic: 'shellies/<id>/# for the first generation, <id>/# for later ones',
  read(payload, { topic }) {
    const bare = bareTopics.find(([pattern]) => pattern.test(topic))
    if (bare) return readBareValue(bare[1], payload)
    if (!payload.trimStart().startsWith('{')) return {}
    const message = new JsonFields(payload)
    if (/\/input_event\/\d+$/.test(topic)) {
      const button = presses.get(message.string('event'))
      // It states its last event again with every status.
      return button ? { button, pressCount: message.number('event_cnt') } : {}
    }
    if (topic.endsWith('/status') && message.has('motion')) {
      return { motion: message.boolean('motion'), illuminance: message.number('lux'), battery: message.number('bat') }
    }
    const params = message.object('params')
    const component = /\/status\/([^/]+)$/.exec(topic)?.[1]
    const components: [string, JsonFields][] = component ? [[component, message]] : (params?.objects() ?? [])
    const press = params?.list('events').flatMap((event) => presses.get(event.string('event')) ?? [])[0]
    return Object.assign(
      { button: press },
      ...components.toReversed().map(([name, fields]) => readComponent(name, fields)),
    )
  },
  examples: [
    { topic: 'shellies/shellyht-1/sensor/temperature', payload: '-18.50', reading: { temperature: -18.5 } },
    { topic: 'shellies/shellydw2-1/sensor/state', payload: 'close', reading: { open: false } },
    { topic: 'shellies/shellybutton1-1/input_event/0', payload: '{"event":"SS"}', reading: { button: 'double' } },
    { topic: 'ht-1/status/temperature:0', payload: '{"id":0,"tC":-4.5,"tF":23.9}', reading: { temperature: -4.5 } },
    {
      topic: 'ht-1/events/rpc',
      payload: '{"params":{"humidity:0":{"rh":42.2},"devicepower:0":{"battery":{"V":5.6,"percent":80}}}}',
      reading: { humidity: 42.2, battery: 80, voltage: 5.6 },
    },
    {
      topic: 'i4-1/events/rpc',
      payload: '{"method":"NotifyEvent","params":{"events":[{"component":"input:0","event":"long_push"}]}}',
      reading: { button: 'long' },
    },
  ],
}

function readComponent(name: string, fields: JsonFields): RawQuantities {
  switch (name.split(':')[0]) {
    case 'temperature':
      return { temperature: fields.number('tC') }
    case 'humidity':
      return { humidity: fields.number('rh') }
    case 'illuminance':
      return { illuminance: fields.number('lux') }
    case 'flood':
      return { leak: fields.boolean('alarm') }
    case 'devicepower':
      return { battery: fields.object('battery')?.number('percent'), voltage: fields.object('battery')?.number('V') }
    case 'switch':
    case 'pm1':
      return { power: fields.number('apower'), voltage: fields.number('voltage'), current: fields.number('current') }
    default:
      return {}
  }
}
