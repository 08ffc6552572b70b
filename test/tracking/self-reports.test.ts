import { expect, test } from 'vitest'
import { placesIn, trackedSite } from './tracked-site.ts'

const UUID = 'e2c56db5-dffb-48d2-b060-d0f5a71096e0'
const GARDEN = '{"place":"garden"}'
const nowhere = [undefined, undefined, undefined]
const say = (client, body) => client.publish('$me/location', JSON.stringify(body))
const lastTold = (client) => JSON.parse(client.arrivals.findLast(({ topic }) => topic === '$me/location').payload)

test.each(['alive', 'dead'])('a report roams with its client, whose old gateway is %s', (fate) => {
  const { site, listen } = trackedSite()
  const story = listen('c', 'waypost/location/phone')
  const phone = site.client('phone').connect('a').subscribe('$near/room@myLoc/alarm').publish('$me/location', GARDEN)
  site.run(1500)
  if (fate === 'dead') site.crash('a').settle()
  phone.connect('b').subscribe('$me/location')
  site.settle().publish('c', '$at/garden/alarm', 'here').publish('c', '$at/b/alarm', 'not here').settle()
  expect(lastTold(phone).place).toBe('garden')
  expect(phone.received.filter((payload) => payload.includes('here'))).toEqual(['here'])
  expect(placesIn(story)).toEqual(['garden'])
})

test.each([
  ['expires', { expiryMs: 2000 }, (_, phone) => phone.disconnect()],
  ['ends with its connection', { expiryMs: 0 }, (_, phone) => phone.disconnect()],
  ['is replaced by a clean start elsewhere', {}, (_, phone) => phone.connect('b', { cleanStart: true })],
  ['dies with its gateway', { expiryMs: 0 }, (site) => site.crash('a').settle().start('a')],
  ['dies in a restart', { expiryMs: 0 }, (site) => site.crash('a').start('a')],
])('a report is forgotten when its session %s', (_, options, end) => {
  const { site, beliefs, listen } = trackedSite()
  const phone = site.client('phone').connect('a', options).publish('$me/location', GARDEN)
  site.run(1500)
  expect(beliefs('phone')).toEqual(['garden', 'garden', 'garden'])
  end(site, phone)
  site.settle()
  expect(beliefs('phone')).toEqual(nowhere)
  expect(listen('c', 'waypost/location/phone')()).toEqual([])
})

test('a gateway that was dead when a session ended does not bring its report back', () => {
  const { site, beliefs } = trackedSite()
  const phone = site.client('phone').connect('a').publish('$me/location', GARDEN)
  site.run(1500).crash('a').run(5000)
  phone.connect('b', { cleanStart: true })
  site.settle().start('a').settle()
  expect(beliefs('phone')).toEqual(nowhere)
})

test('a report survives a power cut of the whole site', () => {
  const { site, beliefs } = trackedSite()
  site.client('phone').connect('a').subscribe('x').publish('$me/location', GARDEN)
  site.run(3000).crash('a').crash('b').crash('c').start('c').start('b').start('a').settle()
  expect(beliefs('phone')).toEqual(['garden', 'garden', 'garden'])
})

test('a badge that another gateway tracks overrules a report when it is next heard', () => {
  const { site, stay, ranking } = trackedSite()
  const handset = site.client('handset').connect(ranking('badge')[2]).subscribe('$me/location')
  stay('a', 5)
  handset.publish('$me/location', GARDEN)
  site.run(2000)
  expect(lastTold(handset).place).toBe('garden')
  stay('a', 1)
  expect(lastTold(handset).place).toBe('a')
})

test('OwnTracks places a device from any gateway, until it has been silent too long', () => {
  const topic = 'owntracks/ada/phone'
  const { site, listen, ranking } = trackedSite({
    devices: { ada: { topic, profile: 'owntracks', silentAfterMs: 60_000 } },
  })
  const [owner, , third] = ranking('ada')
  const [story, readings] = ['location', 'reading'].map((kind) => listen(owner, `waypost/${kind}/ada`))
  site.publish(third, topic, '{"_type":"location","lat":51.5,"lon":-0.12,"acc":12,"vel":18,"batt":64}').run(1000)
  for (const other of ['{"_type":"lwt","tst":1}', '{"_type":"location","lat":91,"lon":0}', '', '[']) {
    site.publish(third, topic, other).run(1000)
  }
  expect(story()).toMatchObject([{ lat: 51.5, lon: -0.12, accuracy: 12, speed: 5, source: 'gps' }])
  expect(readings()).toMatchObject([{ battery: 64 }])
  expect(site.gateway(third).core.tracker.locate('ada')).toMatchObject({ lat: 51.5 })
  expect(site.logs.map(({ message }) => message)).toContainEqual(expect.stringMatching(/"ada".*"lat" must be/))
  site.run(60_000)
  expect(story().at(-1)).toHaveProperty('lastPlace')
})

test('$me/location takes OwnTracks messages and the beacons that a handset hears', () => {
  const { site } = trackedSite({
    devices: {
      gate: { ibeacon: `${UUID}/1/2`, place: 'garden' },
      lamp: { address: 'c4:00:00:00:00:01', place: 'b' },
    },
  })
  const phone = site.client('phone').connect('a').subscribe('$me/location').subscribe('$me/notices')
  const hears = (gate, lamp) => {
    const beacons = [
      { ibeacon: `${UUID.toUpperCase()}/1/2`, rssi: gate },
      { address: 'C4-00-00-00-00-01', rssi: lamp },
      { address: '5e:00:00:00:00:09', rssi: -30 },
    ]
    say(phone, { beacons })
    site.run(100)
    return lastTold(phone).place
  }
  expect([hears(-60, -70), hears(-66, -64), hears(-75, -60), hears(0, -90), hears(0, 0)]).toEqual([
    'garden',
    'garden',
    'b',
    'b',
    'b',
  ])
  say(phone, { _type: 'location', lat: 1, lon: 2, acc: 30 })
  say(phone, { _type: 'lwt' })
  say(phone, { beacons: [{ address: 'nonsense', rssi: -50 }] })
  site.run(100)
  expect(lastTold(phone)).toMatchObject({ lat: 1, lon: 2, accuracy: 30 })
  expect(phone.arrivals.filter(({ topic }) => topic === '$me/notices')).toMatchObject([
    { payload: expect.stringContaining('item 1') },
  ])
})

test.each([
  ['another member', 'b'],
  ['a van behind an uplink', 'van'],
])('myLoc follows %s', (_, object) => {
  const { site } = trackedSite({ uplinks: { van: 'b' } })
  const drive = (lat) => site.gateway(object).core.tracker.fix({ lat, lon: 0 })
  const jams = (name) => {
    site.run(3000)
    for (const lat of [51, 52, 53]) site.publish('a', `$at/${lat},0/jam`, `${name} at ${lat}`)
    site.run(1000)
  }
  drive(51)
  const depot = site.settle().client('depot').connect('c').subscribe(`$near/1km@myLoc(${object})/jam`)
  jams('first')
  drive(52)
  jams('second')
  site.cut(object, object === 'van' ? 'b' : 'c')
  drive(53)
  site.run(2000).heal()
  jams('third')
  expect(depot.received).toEqual(['first at 51', 'second at 52', 'third at 53'])
})

test("a van's positions cross its uplink only while somebody watches", () => {
  let crossed = 0
  const tap = ({ entries = [] }, from) => {
    if (from === 'van') crossed += entries.filter(({ topic }) => topic === 'waypost/location/van').length
  }
  const { site } = trackedSite({ uplinks: { van: 'b' }, tap })
  const crossings = (lat) => {
    site.settle()
    crossed = 0
    site.gateway('van').core.tracker.fix({ lat, lon: 0 })
    site.run(1000)
    return crossed
  }
  expect(crossings(51)).toBe(0)
  const depot = site.client('depot').connect('c', { expiryMs: 0 }).subscribe('$near/1km@myLoc(van)/jam')
  expect(crossings(52)).toBe(1)
  depot.disconnect()
  site.run(60_000)
  expect(crossings(53)).toBe(0)
  expect(site.gateway('c').core.tracker.locate('van')).toBeUndefined()
})
