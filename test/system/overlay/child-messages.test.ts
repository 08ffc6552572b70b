import { expect, test } from 'vitest'
import { isDeliverable } from '../../../gateway/endpoint/deliverable.ts'
import { encodeMessage } from '../../../gateway/transport/message-codec.ts'
import { decodeChildMessage } from '../../../gateway/transport/shapes/child-messages.ts'
import { runSeed } from '../../../simulator/run-seed.ts'

const decode = (message) =>
  decodeChildMessage(message instanceof Uint8Array ? message : encodeMessage(message, 0), 0, isDeliverable)

test('all that honest children say in random runs is accepted', () => {
  const types = new Set()
  const refusals = new Set()
  for (let seed = 1; seed <= Number(process.env.SEEDS ?? 12); seed++) {
    runSeed(seed, (site) => {
      site.tap = (message, from, to) => {
        if (!site.wires.some(({ a, b, kind }) => kind === 'uplink' && a.name === from && b.name === to)) return
        types.add(message.type)
        try {
          decode(message)
        } catch (error) {
          refusals.add(error.message)
        }
      }
    })
  }
  expect([...refusals]).toEqual([])
  expect([...types]).toEqual(expect.arrayContaining(['announce', 'want', 'batch', 'claim', 'offer', 'fetch', 'page']))
})
