import { expect, test } from 'vitest'
import { simulate } from '../../simulator/simulation.ts'
import { eventually, startGateway } from '../support/gateway-process.ts'
import { stockClient } from '../support/stock-client.ts'

const ADDRESSES = { forklift: 'c4:7c:8d:6a:10:01', badge: 'c4:7c:8d:6a:10:02' }
const RADIOS = { a: [1, 1], b: [19, 1], c: [1, 9], d: [19, 9], e: [-8, 2] }
const RADIO_NAMES = ['a', 'b', 'c', 'd']

const room = (left, right) => ({ outline: [left, right, right, left].map((x, corner) => [x, corner < 2 ? 0 : 10]) })
const definition = {
  places: { shed: room(0, 20), yard: room(-10, 0) },
  receivers: Object.fromEntries(
    Object.entries(RADIOS).map(([name, [x, y]]) => [name, { place: x < 0 ? 'yard' : 'shed', x, y }]),
  ),
  devices: Object.fromEntries(Object.entries(ADDRESSES).map(([name, address]) => [name, { address }])),
  rules: { close: { near: ['forklift', 'badge'], distance: '3m' } },
}

const signalsAt = (x) =>
  Object.entries(RADIOS).map(([name, at]) => [name, -60 - 20 * Math.log10(Math.hypot(x - at[0], 2 - at[1], 1))])

/** A shed of 20 by 10 m, and a yard. A radio that is no gateway's reports to the first. */
function shed(mesh) {
  const site = simulate({ mesh, settings: { site: definition } }).run(4000)
  site.client('desk').connect(mesh[0]).subscribe('waypost/event/close').drop()
  const it = {
    site,
    /** `positions` gives each object's x. */
    stand(positions, seconds) {
      for (let second = 0; second < seconds; second++) {
        for (const [object, x] of Object.entries(positions)) {
          for (const [radio, rssi] of signalsAt(x)) {
            const { core } = site.gateway(mesh.includes(radio) ? radio : mesh[0])
            core?.devices.hear(radio, { address: ADDRESSES[object], rssi })
          }
        }
        site.run(1000)
      }
    },
    /** Each enters the shed at the same spot, which is what the disks then hold. */
    comeInAndPart() {
      it.stand({ badge: -8 }, 10)
      it.stand({ badge: 6 }, 20)
      it.stand({ forklift: -8, badge: 19 }, 20)
      it.stand({ forklift: 6, badge: 19 }, 20)
    },
    restart() {
      for (const name of mesh) site.crash(name)
      for (const name of mesh) site.start(name)
      site.settle()
    },
    states() {
      const desk = site.client('desk').connect(mesh.find((name) => site.gateway(name).core))
      site.run(5000)
      desk.drop()
      return desk.received.map((payload) => JSON.parse(payload).state)
    },
  }
  return it
}

const layouts = [[['a']], [RADIO_NAMES]]

test.each(layouts)('at %j, somebody who comes into range 16 m away is near only on coming near', (mesh) => {
  const { stand, states } = shed(mesh)
  stand({ forklift: 2 }, 10)
  stand({ forklift: 2, badge: 18 }, 10)
  expect(states()).toEqual([])
  stand({ forklift: 2, badge: 2 }, 20)
  expect(states()).toEqual(['raised'])
})

test.each(layouts)('at %j, a restart does not bring together two who came in by one door', (mesh) => {
  const { stand, comeInAndPart, restart, states } = shed(mesh)
  comeInAndPart()
  restart()
  stand({ forklift: 6, badge: 19 }, 10)
  expect(states()).toEqual([])
})

test.each(layouts)('at %j, a pair stays near through a restart, until one of the two is lost', (mesh) => {
  const { stand, restart, states } = shed(mesh)
  stand({ forklift: 2, badge: 2 }, 10)
  restart()
  stand({ forklift: 2 }, 20)
  expect(states()).toEqual(['raised'])
  stand({ forklift: 2 }, 300)
  expect(states()).toEqual(['raised', 'cleared'])
})

// A killed process resets its links, and a power cut leaves them silent.
const deaths = RADIO_NAMES.flatMap((name) => ['cut', 'stall'].map((links) => [name, links]))

test.each(deaths)('the death of %s, with a %s, does not bring together two who are apart', (name, links) => {
  const { site, stand, comeInAndPart, states } = shed(RADIO_NAMES)
  comeInAndPart()
  site[links](name).crash(name)
  stand({ forklift: 6, badge: 19 }, 10)
  expect(states()).toEqual([])
})

test('every member knows where a lost badge was last, also after a restart', () => {
  const { site, stand, restart } = shed(RADIO_NAMES)
  const trackers = () => RADIO_NAMES.map((name) => site.gateway(name).core.tracker)
  stand({ badge: 2 }, 10)
  stand({ badge: 18 }, 40)
  const last = site.gateway(site.gateway('a').core.mesh.ownerOf('badge')).core.tracker.locate('badge')
  expect(last.x).toBeGreaterThan(15)
  for (const step of [() => site.run(60_000), restart, restart]) {
    step()
    expect(trackers().map((tracker) => [tracker.locate('badge'), tracker.lastLocation('badge')])).toEqual(
      RADIO_NAMES.map(() => [undefined, last]),
    )
  }
})

test('a press that no placed radio hears is where the badge was lost, after a restart on the real store', async () => {
  const devices = { badge: { address: ADDRESSES.badge, silentAfter: '1s' } }
  const gateway = await startGateway({ site: { ...definition, devices, rules: {} } })
  const sight = (client, radio, fields) =>
    client.publishAsync(`waypost/sighting/${radio}`, JSON.stringify({ address: ADDRESSES.badge, ...fields }))
  const before = await stockClient(gateway.url)
  await before.subscribeAsync('waypost/location/badge')
  for (const [radio, rssi] of signalsAt(18)) await sight(before, radio, { rssi })
  await eventually(() => expect(before.bodies('badge').at(-1)).toHaveProperty('lastPlace', 'shed'))
  const [{ x, y }, lost] = before.bodies('badge').slice(-2)
  expect(lost).toMatchObject({ place: null, lastX: x, lastY: y })

  await gateway.stop()
  await gateway.start()
  const after = await stockClient(gateway.url)
  await after.subscribeAsync('waypost/button/badge')
  await sight(after, 'porch', { rssi: -70, data: '0616d2fc443a01' })
  await eventually(() => expect(after.bodies('badge')).toMatchObject([{ action: 'press', place: 'shed' }]))
})
