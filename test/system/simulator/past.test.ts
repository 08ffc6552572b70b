import fc from 'fast-check'
import { expect, test } from 'vitest'
import { simulate } from '../../../simulator/simulation.ts'
import { count, listener, mesh, numbers, past } from '../../simulator/counted-past.ts'

test.each(['1500', '1h'])(
  '$past/%s is read from disk across restarts, and goes on where the handset roams',
  (bound) => {
    const site = count(simulate({ mesh, settings: { tailBytes: 4000 } }), mesh, 1500, { pad: 400, qos: 2 })
    site.crash('lounge').start('lounge').settle()
    const handset = listener(site).subscribe(`$past/${bound}/door/#`, 2)
    while (handset.arrivals.length < 200) site.run(5)
    handset.connect('stairs')
    expect(handset.arrivals.length).toBeLessThan(1000)
    site.publish('hall', 'door/back', '1501').settle()
    expect(past(handset)).toEqual(numbers(1, 1501))
  },
)

test('while others publish, the past joins the live messages with no gap or repeat', () => {
  const runs = fc.record({ seed: fc.nat(), at: fc.nat(40), wanted: fc.integer({ min: 1, max: 15 }) })
  const property = fc.property(runs, ({ seed, at, wanted }) => {
    const site = simulate({ mesh, uplinks: { van: 'lounge' }, seed, linkDelayMs: 30 })
    const gateways = [...mesh, 'van']
    count(site, gateways, 16)
    const handset = listener(site)
    site.waits = false
    for (const n of numbers(17, 60)) {
      if (n === 17 + at) handset.subscribe(`$past/${wanted}/door/#`)
      site.publish(gateways[n % 4], 'door/front', String(n)).run(7)
    }
    site.settle()

    const received = past(handset)
    expect(received.length).toBeGreaterThanOrEqual(wanted)
    for (const remainder of [0, 1, 2, 3]) {
      const own = received.filter((n) => n % 4 === remainder)
      expect(own).toEqual(numbers(own[0] ?? 61, 60).filter((n) => n % 4 === remainder))
    }
    expect(received).toEqual(expect.arrayContaining(numbers(18 + at + 20, 60)))
    expect(received.slice(0, wanted)).toEqual(received.slice(0, wanted).toSorted((a, b) => a - b))
  })
  fc.assert(property, { seed: 6, numRuns: 25 })
})
