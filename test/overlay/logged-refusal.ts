import { expect } from 'vitest'
import { expectLog } from '../support/site-process.ts'

export async function expectLoggedOnce(proxy, gateways, text) {
  for (const gateway of gateways) await expectLog(gateway, text)
  await proxy.moreDials(1)
  for (const { log } of gateways) expect(log.split(text).length - 1, log).toBe(1)
}
