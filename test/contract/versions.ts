import { resolve } from 'node:path'
import { aroundEach, describe, expect, test } from 'vitest'
import { sharedGateway, viaAedes } from '../support/shared-gateway.ts'

/** It has an aedes listener too, whose module has hooks that allow everything but one filter. */
export function contractGateway(options = {}) {
  const aedes = { listen: 'mqtt://127.0.0.1:0', module: resolve('test/contract/permissive-hooks.mjs') }
  const gateway = sharedGateway({ ...options, config: { mqtt: { aedes } } })
  onAedes(() =>
    test('these clients pass through the hooks', async () => {
      const client = await gateway.connect(4)
      expect((await client.subscribe('refused-by-the-module')).granted).toEqual([128])
    }),
  )
  return gateway
}

/** Declares tests whose MQTT 3 clients use the aedes listener. */
export function onAedes(declare) {
  describe.concurrent('on the aedes listener', () => {
    aroundEach((run) => viaAedes.run(true, run))
    declare()
  })
}

/**
 * Declares the same tests for MQTT 3.1.1, on both kinds of listener, and 5. `statement` names a test with the OASIS statements that it checks:
 * those of 3.1.1, then after a `|` those of 5 if they are numbered differently.
 */
export function inBothVersions(declare) {
  const declareFor = (version) =>
    declare(version, (numbers, title, body) => statement(numbers.split('|').at(version === 5 ? -1 : 0), title, body))
  describe.concurrent('MQTT 3.1.1', () => declareFor(4))
  describe.concurrent('MQTT 5', () => declareFor(5))
  onAedes(() => declareFor(4))
}

export function statement(numbers, title, body) {
  const labels = numbers.match(/\S+/g).map((number) => `[MQTT-${number}]`)
  test.concurrent(`${labels.join('')} ${title}`, body)
}
