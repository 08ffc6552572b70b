import { esphome } from './esphome.ts'
import type { MessageContext, MqttProfile } from './mqtt-profile.ts'
import { owntracks } from './owntracks.ts'
import { plain } from './plain.ts'
import { type Decoded, DecodeError, toQuantities } from './reading.ts'
import { rtl433 } from './rtl-433.ts'
import { shelly } from './shelly.ts'
import { tasmota } from './tasmota.ts'
import { zigbee2mqtt } from './zigbee2mqtt.ts'

export const MAX_SENSOR_MESSAGE_BYTES = 64 * 1024

export const mqttProfiles: readonly MqttProfile[] = [zigbee2mqtt, tasmota, shelly, esphome, rtl433, owntracks, plain]
export const mqttProfileNames: readonly string[] = mqttProfiles.map((profile) => profile.name)

const utf8 = new TextDecoder()

/** Gives `undefined` when the message holds no quantity. Throws `DecodeError` when it is malformed. */
export function decodeSensorMessage(
  profile: string,
  payload: Uint8Array,
  context: MessageContext = { topic: '' },
  profiles = mqttProfiles,
): Decoded | undefined {
  const known = profiles.find((candidate) => candidate.name === profile)
  if (!known)
    throw new DecodeError(`no profile "${profile}". Choose from: ${profiles.map(({ name }) => name).join(', ')}`)
  // An empty payload only clears a retained message.
  if (payload.length === 0) return undefined
  if (payload.length > MAX_SENSOR_MESSAGE_BYTES) {
    throw new DecodeError(
      `${profile}: the message has ${payload.length} bytes; the limit is ${MAX_SENSOR_MESSAGE_BYTES}`,
    )
  }
  try {
    const quantities = toQuantities(known.read(utf8.decode(payload), context))
    return Object.keys(quantities).length > 0 ? { profile, quantities } : undefined
  } catch (error) {
    throw error instanceof DecodeError ? new DecodeError(`${profile}: ${error.message}`) : error
  }
}
