import manifest from '../../../package.json' with { type: 'json' }
import { escapeLevel } from '../../filters/topic.ts'

export const DISCOVERY_PREFIX = 'homeassistant'

/** By quantity: Home Assistant's device class, and the unit. */
const sensors = new Map<string, [deviceClass: string | undefined, unit: string]>([
  ['temperature', ['temperature', '°C']],
  ['humidity', ['humidity', '%']],
  ['pressure', ['pressure', 'hPa']],
  ['battery', ['battery', '%']],
  ['voltage', ['voltage', 'V']],
  ['illuminance', ['illuminance', 'lx']],
  ['moisture', ['moisture', '%']],
  ['co2', ['carbon_dioxide', 'ppm']],
  ['pm25', ['pm25', 'µg/m³']],
  ['pm10', ['pm10', 'µg/m³']],
  ['speed', ['speed', 'm/s']],
  ['heartRate', [undefined, 'bpm']],
  ['power', ['power', 'W']],
  ['current', ['current', 'A']],
  ['energy', ['energy', 'kWh']],
])
const switches = new Map([
  ['open', 'opening'],
  ['motion', 'motion'],
  ['leak', 'moisture'],
  ['lowBattery', 'battery'],
])

export const entityNames: readonly string[] = [...sensors.keys(), ...switches.keys(), 'button', 'room']

export function configTopic(device: string, entity: string): string {
  const component = entity === 'button' ? 'event' : switches.has(entity) ? 'binary_sensor' : 'sensor'
  return `${DISCOVERY_PREFIX}/${component}/${idOf(device)}/${entity}/config`
}

/** The device's id, if this is a topic from `configTopic`. */
export function idIn(topic: string): string | undefined {
  const [prefix, , id, , last] = topic.split('/')
  return prefix === DISCOVERY_PREFIX && last === 'config' && id?.startsWith('waypost_') ? id : undefined
}

/** Names and labels stand in no template, so Home Assistant takes them as text. */
export function entityConfig(device: string, label: string, entity: string): object {
  const level = escapeLevel(device)
  const common = {
    unique_id: `${idOf(device)}_${entity}`,
    device: { identifiers: [idOf(device)], name: label },
    origin: { name: 'Waypost', sw_version: manifest.version },
    qos: 1,
  }
  const availability = [
    { topic: `waypost/device/${level}`, value_template: "{{ 'online' if value_json.online else 'offline' }}" },
  ]
  if (entity === 'button') {
    // Always available: a button that has been silent for long is not offline to the one who presses it.
    const value_template = "{{ {'event_type': value_json.action, 'place': value_json.place} | tojson }}"
    const event_types = ['press', 'double', 'long']
    return {
      ...common,
      name: 'Button',
      device_class: 'button',
      state_topic: `waypost/button/${level}`,
      event_types,
      value_template,
    }
  }
  if (entity === 'room') {
    const topic = `waypost/location/${level}`
    const value_template = "{{ value_json.place or 'not_home' }}"
    return {
      ...common,
      name: 'Room',
      icon: 'mdi:map-marker',
      state_topic: topic,
      json_attributes_topic: topic,
      value_template,
    }
  }
  // A reading need not have every quantity, and an empty result leaves the state as it is.
  const ifThere = (value: string): string => `{% if value_json.${entity} is defined %}{{ ${value} }}{% endif %}`
  const reading = { ...common, availability, state_topic: `waypost/reading/${level}` }
  if (switches.has(entity)) {
    return {
      ...reading,
      name: entity === 'lowBattery' ? 'Low battery' : undefined,
      device_class: switches.get(entity),
      value_template: ifThere(`'ON' if value_json.${entity} else 'OFF'`),
    }
  }
  const [device_class, unit_of_measurement] = sensors.get(entity) ?? []
  return {
    ...reading,
    name: device_class ? undefined : 'Heart rate',
    device_class,
    unit_of_measurement,
    state_class: entity === 'energy' ? 'total_increasing' : 'measurement',
    value_template: ifThere(`value_json.${entity}`),
  }
}

/** Only letters, digits, `-` and `_` may stand in an id, and no two devices may share one. */
export function idOf(device: string): string {
  return `waypost_${device.replace(/[^a-zA-Z0-9-]/gu, (character) => `_${character.codePointAt(0)?.toString(16)}_`)}`
}
