import { JsonFields } from './json-fields.ts'
import type { MqttProfile } from './mqtt-profile.ts'

const KMH_IN_A_METRE_A_SECOND = 3.6

/** The phone app. Its position is not a reading: it goes to the tracker. */
export const owntracks: MqttProfile = {
  name: 'owntracks',
  usualTopic: 'owntracks/<user>/<device>',
  read(payload) {
    const fields = new JsonFields(payload)
    const velocityKmh = fields.number('vel') ?? -1
    return {
      battery: fields.number('batt'),
      speed: velocityKmh < 0 ? undefined : Math.round((100 * velocityKmh) / KMH_IN_A_METRE_A_SECOND) / 100,
    }
  },
  examples: [
    {
      payload: '{"_type":"location","lat":51.5,"lon":-0.12,"acc":12,"vel":18,"batt":64,"tst":1772442904,"tid":"ad"}',
      reading: { battery: 64, speed: 5 },
    },
    { payload: '{"_type":"location","lat":51.5,"lon":-0.12,"vel":-1,"batt":9}', reading: { battery: 9 } },
  ],
}
