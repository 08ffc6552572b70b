import { quantityIn, readBareValue } from './bare-value.ts'
import type { MqttProfile } from './mqtt-profile.ts'

export const esphome: MqttProfile = {
  name: 'esphome',
  usualTopic: '<node>/#',
  read(payload, { topic, quantity: given }) {
    const [, component, entity = ''] = /(?:^|\/)(sensor|binary_sensor)\/([^/]+)\/state$/.exec(topic) ?? []
    // A state does not say what it is, so the entity's name has to.
    const quantity = given ?? (component && quantityIn(entity))
    if (!quantity) return {}
    const isSwitch = ['open', 'motion', 'leak', 'button'].includes(quantity)
    if (component === 'binary_sensor' && quantity === 'moisture') return readBareValue('leak', payload)
    return given || isSwitch === (component === 'binary_sensor') ? readBareValue(quantity, payload) : {}
  },
  examples: [
    { topic: 'cellar/sensor/freezer_temperature/state', payload: '-18.5', reading: { temperature: -18.5 } },
    { topic: 'cellar/sensor/battery_voltage/state', payload: '3.71', reading: { voltage: 3.71 } },
    { topic: 'cellar/binary_sensor/back_door/state', payload: 'ON', reading: { open: true } },
    { topic: 'bath/binary_sensor/call_button/state', payload: 'ON', reading: { button: 'press' } },
  ],
}
