import { AsyncLocalStorage } from 'node:async_hooks'
import { randomUUID } from 'node:crypto'
import { afterAll, beforeAll, expect } from 'vitest'
import { startGateway } from './gateway-process.ts'
import { PacketClient } from './packet-client.ts'

/** A topic, or the first level of some, that no other test uses. */
export const ownTopic = () => `t${randomUUID().slice(0, 8)}`

/** While this holds true, MQTT 3 clients connect to the aedes listener. */
export const viaAedes = new AsyncLocalStorage()

/** One gateway for all the tests of a file. The file fails if the gateway reports a fault or does not stop cleanly. */
export function sharedGateway(options = {}) {
  const endings = []
  const shared = {
    process: undefined,
    open(version) {
      const { port, aedesPort } = shared.process
      const client = new PacketClient(version < 5 && viaAedes.getStore() ? aedesPort : port, version)
      endings.push(() => client.socket.destroy())
      return client
    },
    connect: (version, hello?) => shared.open(version).connect(hello),
    async subscriber(version, filter, hello?, subscription?) {
      const client = await shared.connect(version, hello)
      expect((await client.subscribe(filter, subscription)).granted).toEqual([subscription?.qos ?? 2])
      return client
    },
  }
  beforeAll(async () => {
    shared.process = await startGateway({ ...options, atEnd: (ending) => endings.push(ending) })
  })
  afterAll(async () => {
    const gatewayEndings = endings.splice(0, 2).reverse()
    for (const ending of endings) ending()
    const exitCode = await shared.process?.stop()
    for (const ending of gatewayEndings) await ending()
    expect(shared.process.log).not.toMatch(/fault in the gateway.*/)
    expect(exitCode).toBe(0)
  })
  return shared
}
