import { JsonFields } from './json-fields.ts'
import type { MqttProfile } from './mqtt-profile.ts'
import { celsiusFrom } from './other-units.ts'

export const rtl433: MqttProfile = {
  name: 'rtl_433',
  usualTopic: 'rtl_433/<host>/devices/<model>/<id>/#, or a topic with the JSON events of one sensor',
  read(payload, { topic }) {
    const isEvent = payload.trimStart().startsWith('{')
    const fields = new JsonFields(isEvent ? payload : { [topic.split('/').at(-1) as string]: payload })
    const scaled = (name: string, scale: number): number | undefined => {
      const value = fields.number(name)
      return value === undefined ? undefined : value * scale
    }
    const flag = (name: string): boolean | undefined => (fields.has(name) ? fields.number(name) === 1 : undefined)
    const batteryLevel = fields.number('battery_ok')
    return {
      temperature: fields.number('temperature_C') ?? celsiusFrom(fields.number('temperature_F'), 'F'),
      humidity: fields.number('humidity'),
      pressure: fields.number('pressure_hPa') ?? scaled('pressure_kPa', 10) ?? scaled('pressure_PSI', 68.947_573),
      voltage: scaled('battery_mV', 0.001) ?? fields.number('battery_V'),
      // Most send 0 or 1; a few send the fraction that is left.
      lowBattery: batteryLevel === undefined ? undefined : batteryLevel < 0.15,
      illuminance: fields.number('light_lux'),
      moisture: fields.number('moisture'),
      co2: fields.number('co2_ppm'),
      pm25: fields.number('pm2_5_ug_m3'),
      pm10: fields.number('pm10_ug_m3'),
      speed: fields.number('wind_avg_m_s') ?? scaled('wind_avg_km_h', 1 / 3.6) ?? scaled('wind_avg_mi_h', 0.447_04),
      open: flag('contact_open'),
      motion: flag('motion'),
      leak: flag('leak_detected') ?? flag('detect_wet'),
    }
  },
  examples: [
    {
      payload: '{"model":"Acurite-986","id":7,"battery_ok":0,"temperature_F":-1.3}',
      reading: { temperature: -18.5, lowBattery: true },
    },
    {
      payload: '{"battery_ok":1,"wind_avg_km_h":18,"humidity":80}',
      reading: { lowBattery: false, speed: 5, humidity: 80 },
    },
    { topic: 'rtl_433/pi/devices/Nexus-TH/1/7/temperature_C', payload: '-4.200', reading: { temperature: -4.2 } },
  ],
}
