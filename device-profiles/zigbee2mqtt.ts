import { pressIn } from './bare-value.ts'
import { JsonFields } from './json-fields.ts'
import type { MqttProfile } from './mqtt-profile.ts'

export const zigbee2mqtt: MqttProfile = {
  name: 'zigbee2mqtt',
  usualTopic: 'zigbee2mqtt/<friendly name>',
  read(payload) {
    const fields = new JsonFields(payload)
    const contact = fields.boolean('contact')
    return {
      temperature: fields.number('temperature') ?? fields.number('local_temperature'),
      humidity: fields.number('humidity'),
      pressure: fields.number('pressure'),
      battery: fields.number('battery'),
      voltage: readVolts(fields),
      // Where both are sent, `illuminance` is the sensor's raw figure.
      illuminance: fields.number(fields.has('illuminance_lux') ? 'illuminance_lux' : 'illuminance'),
      moisture: fields.number('soil_moisture'),
      co2: fields.number('co2'),
      pm25: fields.number('pm25'),
      pm10: fields.number('pm10'),
      open: contact === undefined ? undefined : !contact,
      motion: fields.boolean('occupancy') ?? fields.boolean('presence'),
      leak: fields.boolean('water_leak'),
      power: fields.number('power'),
      energy: fields.number('energy'),
      lowBattery: fields.boolean('battery_low'),
      button: pressIn(fields.string('action') ?? ''),
    }
  },
  examples: [
    {
      payload: '{"temperature":-18.5,"humidity":41.2,"pressure":null,"battery":91,"voltage":2985,"linkquality":87}',
      reading: { temperature: -18.5, humidity: 41.2, battery: 91, voltage: 2.985 },
    },
    { payload: '{"contact":false,"voltage":3005}', reading: { open: true, voltage: 3.005 } },
    { payload: '{"contact":true,"water_leak":false}', reading: { open: false, leak: false } },
    {
      payload: '{"occupancy":true,"illuminance":21462,"illuminance_lux":140}',
      reading: { motion: true, illuminance: 140 },
    },
    { payload: '{"state":"ON","power":40,"voltage":231}', reading: { voltage: 231, power: 40 } },
    { payload: '{"action":"emergency","battery_low":false}', reading: { button: 'press', lowBattery: false } },
    { payload: '{"action":"release","battery":9}', reading: { battery: 9 } },
    {
      payload: '{"soil_moisture":33,"battery":100,"voltage":3.1}',
      reading: { moisture: 33, battery: 100, voltage: 3.1 },
    },
  ],
}

/** Above any mains supply in volts, and below any working cell in millivolts. */
const LOWEST_MILLIVOLTS = 700

/** `voltage` is in millivolts for a battery and in volts for the mains, and the message does not say which. */
function readVolts(fields: JsonFields): number | undefined {
  const voltage = fields.number('voltage')
  return voltage !== undefined && voltage >= LOWEST_MILLIVOLTS ? voltage / 1000 : voltage
}
