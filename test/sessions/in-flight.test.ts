import fc from 'fast-check'
import { expect, test } from 'vitest'
import { InFlight } from '../../gateway/sessions/delivery/in-flight.ts'

test('it holds what a Map would, in the same order, also for ids that share a slot', () => {
  const packetId = fc.tuple(fc.nat(40), fc.nat(2)).map(([low, high]) => 1 + low + high * 1024)
  const steps = fc.array(fc.tuple(fc.constantFrom('add', 'add', 'delete'), packetId), { maxLength: 300, size: 'max' })
  const property = fc.property(steps, (all) => {
    const [inFlight, model] = [new InFlight(), new Map()]
    for (const [serial, [step, id]] of all.entries()) {
      model.delete(id)
      if (step === 'add') inFlight.add(model.set(id, { packetId: id, serial }).get(id))
      else inFlight.delete(id)
      expect([inFlight.get(id), inFlight.size]).toEqual([model.get(id), model.size])
    }
    expect(inFlight.values()).toEqual([...model.values()])
    for (const [, id] of all) expect(inFlight.get(id)).toBe(model.get(id))
  })
  fc.assert(property, { seed: 1, numRuns: 50 })
})
