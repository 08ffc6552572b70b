import { expect, test } from 'vitest'
import { simulate } from '../../simulator/simulation.ts'

const layout = { mesh: ['hall', 'lounge', 'stairs'], uplinks: { van: 'hall' } }

/** `crossings` has each client's message that was routed over a link, as `payload: from > to`. */
function tapped(strategy) {
  const crossings = []
  const tap = ({ type, entries = [] }, from, to) => {
    for (const { topic, payload } of type === 'second-copy' ? [] : entries) {
      if (!topic.startsWith('waypost/')) crossings.push(`${Buffer.from(payload)}: ${from} > ${to}`)
    }
  }
  return { crossings, site: simulate({ ...layout, settings: { strategy }, tap }) }
}

function publishAmongBystanders(site, qos) {
  const local = site.client('local').connect('hall').subscribe('reading/#')
  site.client('by topic').connect('lounge').subscribe('door/#')
  site.client('by content').connect('stairs').subscribe('$where/value > 8/reading/#')
  site.client('by place').connect('van').subscribe('$near/1km@51.5,0/reading/#')
  // The first message on a topic finds the filters not yet sent, and the second finds them installed.
  for (const payload of ['3', '4']) site.publish('hall', '$at/40,0/reading/fridge', payload, qos).settle()
  expect(local.received).toEqual(['3', '4'])
}

test.each([0, 1, 2])('a QoS %i message crosses only the links behind which somebody wants it', (qos) => {
  const { site, crossings } = tapped(undefined)
  publishAmongBystanders(site, qos)
  expect(crossings).toEqual([])

  site.publish('hall', '$at/40,0/reading/fridge', '9', qos).settle()
  expect(crossings).toEqual(['9: hall > stairs'])

  site.client('by content').unsubscribe('$where/value > 8/reading/#')
  site.settle().publish('hall', '$at/40,0/reading/fridge', '10', qos).settle()
  expect(crossings).toEqual(['9: hall > stairs'])
})

test('under flooding, the same unwanted message crosses every link of its gateway', () => {
  const { site, crossings } = tapped('flooding')
  publishAmongBystanders(site, 1)
  expect(crossings).toEqual(expect.arrayContaining(['4: hall > lounge', '4: hall > stairs', '4: hall > van']))
})

test.each([0, 1, 2])('the first message on a new topic arrives everywhere, once, at QoS %i', (qos) => {
  const { site } = tapped(undefined)
  const names = [...site.gateways.keys()]
  const clients = names.map((name) => site.client(name).connect(name))
  for (const client of clients) for (const origin of names) client.subscribe(`from-${origin}/#`, qos)
  site.settle()

  for (const origin of names) site.publish(origin, `from-${origin}/news`, origin, qos)
  site.settle()

  for (const client of clients) expect(client.received.toSorted(), client.id).toEqual(names.toSorted())
})
