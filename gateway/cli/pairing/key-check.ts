import { setTimeout as sleep } from 'node:timers/promises'
import type { Config } from '../../config/load-config.ts'
import type { KeyCheck } from '../../devices/pairing/nearby-devices.ts'
import { askRunningGateway } from '../ask-gateway.ts'

const ATTEMPTS = 12
const PAUSE_MS = 250

export const KEY_VERDICTS: Record<KeyCheck['verdict'], string> = {
  right: 'The key is right.',
  wrong: 'The key does not open what the device sends.',
  needless: 'The device sent values without encryption. With a key, those are ignored.',
  unheard: 'No encrypted frame of the device was heard, so the key has not been checked.',
}

/** Listens for about 3 s at most, until there is a frame to try the key on. */
export async function checkKey(config: Config, address: string, key: string): Promise<KeyCheck> {
  for (let attempt = 1; ; attempt++) {
    const check = await askRunningGateway<KeyCheck>(config, 'pair check key', { address, key })
    if (check.verdict === 'right' || check.verdict === 'wrong' || attempt === ATTEMPTS) return check
    await sleep(PAUSE_MS)
  }
}
