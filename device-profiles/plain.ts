import { quantityIn, readBareValue } from './bare-value.ts'
import { JsonFields } from './json-fields.ts'
import type { MqttProfile } from './mqtt-profile.ts'

export const plain: MqttProfile = {
  name: 'plain',
  usualTopic: 'any; its last level, or `quantity`, says what a bare value is',
  read(payload, { topic, quantity }) {
    if (payload.trimStart().startsWith('{')) return new JsonFields(payload).scalars()
    return readBareValue(quantity ?? quantityIn(topic.slice(topic.lastIndexOf('/') + 1)) ?? 'value', payload)
  },
  examples: [
    { topic: 'cellar/freezer/temp', payload: '-18,5\n', reading: { temperature: -18.5 } },
    { topic: 'gate', quantity: 'open', payload: 'closed', reading: { open: false } },
    { topic: 'watch/heartRate', payload: '71', reading: { heartRate: 71 } },
    { topic: 'tank/level', payload: '42', reading: { value: 42 } },
    { payload: '{"temperature":-3,"leak":true,"extra":{}}', reading: { temperature: -3, leak: true } },
  ],
}
