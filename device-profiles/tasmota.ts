import { JsonFields } from './json-fields.ts'
import type { MqttProfile } from './mqtt-profile.ts'
import { celsiusFrom, hectopascalsFrom } from './other-units.ts'
import type { Press } from './reading.ts'

const presses: Record<string, Press> = { SINGLE: 'press', DOUBLE: 'double', HOLD: 'long' }
/** The chip's own temperature says nothing of the room. */
const NOT_SENSORS = /^ESP32/

export const tasmota: MqttProfile = {
  name: 'tasmota',
  usualTopic: 'tele/<name>/SENSOR, or +/<name>/+ with buttons',
  read(payload, { topic }) {
    if (/\/(LWT|POWER\d*)$/.test(topic) || /^cmnd\//.test(topic)) return {}
    const whole = new JsonFields(payload)
    const message = whole.object('StatusSNS') ?? whole
    const sensors = message.objects().flatMap(([name, fields]) => (NOT_SENSORS.test(name) ? [] : fields))
    const first = (...names: string[]): number | undefined =>
      sensors.flatMap((sensor) => names.flatMap((name) => sensor.number(name) ?? []))[0]
    const action = message
      .objects()
      .find(([name]) => /^Button\d+$/.test(name))?.[1]
      .string('Action')
    return {
      temperature: celsiusFrom(first('Temperature'), message.string('TempUnit')),
      humidity: first('Humidity'),
      pressure: hectopascalsFrom(first('Pressure'), message.string('PressureUnit')),
      illuminance: first('Illuminance'),
      moisture: first('Moisture'),
      co2: first('CarbonDioxide', 'CO2'),
      pm25: first('PM2.5'),
      pm10: first('PM10'),
      battery: first('Battery'),
      voltage: first('Voltage'),
      current: first('Current'),
      power: first('Power'),
      energy: message.object('ENERGY')?.number('Total'),
      button: action !== undefined && Object.hasOwn(presses, action) ? presses[action] : undefined,
    }
  },
  examples: [
    {
      payload: '{"ESP32":{"Temperature":51},"DS18B20":{"Id":"0316A2","Temperature":-1.3},"TempUnit":"F"}',
      reading: { temperature: -18.5 },
    },
    {
      payload: '{"BME280":{"Temperature":21.5,"Humidity":40,"Pressure":760},"PressureUnit":"mmHg","TempUnit":"C"}',
      reading: { temperature: 21.5, humidity: 40, pressure: 1013.25 },
    },
    {
      payload: '{"StatusSNS":{"ENERGY":{"Total":3.2,"Power":40,"Voltage":231,"Current":0.18}}}',
      reading: { voltage: 231, current: 0.18, power: 40, energy: 3.2 },
    },
    { topic: 'stat/pull/RESULT', payload: '{"Button1":{"Action":"HOLD"}}', reading: { button: 'long' } },
  ],
}
