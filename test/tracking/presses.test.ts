import { describe, expect, test } from 'vitest'
import { simulate } from '../../simulator/simulation.ts'

const ROOMS = ['a', 'b', 'c']
const ADDRESS = 'c4:7c:8d:6a:10:08'
const pressFrame = (packetId) => `0816d2fc4400${packetId.toString(16).padStart(2, '0')}3a01`
const heardIn = (room) => Object.fromEntries(ROOMS.map((name) => [name, name === room ? -50 : -80]))

/** Three rooms in a row, with a radio each: gateways' own in a `mesh`, else remote ones. */
function home({ mesh = true, plan = false, devices = {}, receivers = {}, ...layout } = {}) {
  const each = (value) => Object.fromEntries(ROOMS.map((name, index) => [name, value(name, 8 * index)]))
  const outline = (left) => [0, 8, 8, 0].map((x, corner) => [left + x, corner < 2 ? 0 : 5])
  const definition = {
    places: each((_, left) => (plan ? { outline: outline(left) } : {})),
    receivers: { ...each((place, left) => (plan ? { place, x: left + 4, y: 2.5 } : { place })), ...receivers },
    devices: { pendant: { address: ADDRESS, carriedBy: 'handset' }, ...devices },
    rules: {},
  }
  const gateways = mesh ? [...ROOMS, 'office'] : ['office']
  const site = simulate({ mesh: gateways, settings: { site: definition }, ...layout }).run(4000)
  const owner = site.gateway('office').core.mesh.ownerOf('pendant')
  const at = gateways.findLast((name) => name !== owner) ?? 'office'
  const desk = site.client('desk').connect(at).subscribe('waypost/button/#').subscribe('waypost/location/pendant')
  const handset = site.client('handset').connect(at).subscribe('$me/location')
  const bodies = (client, prefix) =>
    client.arrivals.filter(({ topic }) => topic.startsWith(prefix)).map(({ payload }) => JSON.parse(payload))
  const advertise = (signals, data) => {
    if (mesh) return site.advertise(ADDRESS, signals, data)
    for (const [receiver, rssi] of Object.entries(signals)) {
      const heard = { address: ADDRESS, rssi, data: data && Buffer.from(data, 'hex') }
      site.gateway('office').core.devices.hear(receiver, heard)
    }
    return site
  }
  let packetId = 0
  return {
    site,
    owner,
    advertise,
    press: (signals) => advertise(signals, pressFrame(++packetId)),
    stay(room, seconds) {
      for (let second = 0; second < seconds; second++) advertise(heardIn(room)).run(1000)
    },
    presses: () => bodies(desk, 'waypost/button/'),
    places: () => bodies(desk, 'waypost/button/').map(({ place }) => place),
    /** By the device's topic, and by its carrier's myLoc. */
    whereNow: () => [bodies(desk, 'waypost/location/'), bodies(handset, '$me/')].map((all) => all.at(-1).place),
  }
}

describe.each([
  { mesh: true, plan: false },
  { mesh: true, plan: true },
  { mesh: false, plan: false },
  { mesh: false, plan: true },
])('in a mesh: $mesh, with coordinates: $plan', (layout) => {
  test.each([
    ['every radio', heardIn],
    ['one radio', (room) => ({ [room]: room === 'a' ? -50 : -75 })],
  ])('a silent pendant that %s hears is where it was last pressed', (_, signalsIn) => {
    const { press, places, whereNow } = home(layout)
    for (const room of ['a', 'c', 'b', 'b', 'a', 'a', 'a', 'c']) {
      press(signalsIn(room)).run(10_000)
      expect([places().at(-1), ...whereNow()]).toEqual([room, room, room])
    }
  })

  test.each([
    ['favours another room', { a: -78, b: -55, c: -80 }],
    ["misses the room's radio", { b: -80, c: -80 }],
  ])('a badge that is heard all the time stays, though its one press frame %s', (_, signals) => {
    const { stay, press, places, whereNow } = home(layout)
    stay('a', 20)
    press(signals).run(1000)
    expect([...places(), ...whereNow()]).toEqual(['a', 'a', 'a'])
  })

  describe.each([1000, 2000])('after four presses %i ms apart', (gapMs) => {
    test.each([
      [3000, { b: -50 }],
      [1000, { b: -90 }],
      [gapMs, { a: -85, b: -50 }],
      [gapMs, { a: -62, b: -55 }],
    ])('a silent pendant is placed by the press %i ms later alone: %j', (pauseMs, signals) => {
      const { press, places, whereNow } = home(layout)
      for (const waitMs of [gapMs, gapMs, gapMs, pauseMs]) press({ a: -50 }).run(waitMs)
      press(signals).run(1000)
      expect([...places(), ...whereNow()].join('')).toBe('aaaabbb')
    })

    test('a badge that is heard all the time still outweighs one noisy frame', () => {
      const { stay, press, places } = home(layout)
      stay('a', 20)
      for (let count = 0; count < 4; count++) press(heardIn('a')).run(gapMs)
      press({ a: -78, b: -55, c: -80 }).run(1000)
      expect(places().join('')).toBe('aaaaa')
    })
  })

  test.each([
    { onAirS: 3, pauseMs: 0, room: 'b' },
    { onAirS: 30, pauseMs: 3000, room: 'b' },
    { onAirS: 30, pauseMs: 0, room: 'a' },
  ])('a press on air for $onAirS s is advertising only if long and unbroken: pause $pauseMs', (given) => {
    const { site, advertise, press, places } = home(layout)
    for (let second = 0; second < given.onAirS; second++) advertise(heardIn('a'), pressFrame(99)).run(1000)
    site.run(given.pauseMs)
    press({ a: -78, b: -55, c: -80 }).run(1000)
    expect(places()).toEqual(['a', given.room])
  })

  test('a badge that has just walked in is there, and is not drawn back', () => {
    const { stay, press, places, whereNow, advertise } = home(layout)
    stay('a', 20)
    advertise({ b: -55 }).run(1000)
    press({ b: -55 }).run(500)
    expect([...places(), ...whereNow()]).toEqual(['b', 'b', 'b'])
    for (let count = 0; count < 4; count++) {
      advertise({ b: -55 }).run(500)
      expect(whereNow()).toEqual(['b', 'b'])
    }
  })

  test('a fixed call point keeps its place', () => {
    const { press, places } = home({ ...layout, devices: { pendant: { address: ADDRESS, place: 'c' } } })
    press(heardIn('a')).run(1000)
    expect(places()).toEqual(['c'])
  })
})

test('a silent pendant stays where it was last pressed if two rooms hear it about alike', () => {
  const { press, places } = home({ mesh: false })
  press({ a: -50 }).run(10_000)
  press({ a: -62, b: -60 }).run(1000)
  expect(places()).toEqual(['a', 'a'])
})

test('a remote radio that reports 200 ms after the others still counts', () => {
  const { advertise, places } = home({ mesh: false })
  advertise({ a: -85 }, pressFrame(1)).run(200)
  advertise({ c: -50 }, pressFrame(1)).run(1000)
  expect(places()).toEqual(['c'])
})

test('offsets count, and a radio that is ignored or could not measure wins nothing', () => {
  const receivers = { a: { place: 'a', offset: -20 }, loud: { place: 'a', ignore: true } }
  const { press, places } = home({ mesh: false, receivers })
  press({ loud: -30, a: -50, b: -60, c: 127 }).run(10_000)
  press({ c: 127 }).run(1000)
  expect(places()).toEqual(['b', 'c'])
})

describe('when the owner dies', () => {
  test.each([-500, 20, 200, 355])('%i ms after a press, it is placed by every radio that heard it', (delayMs) => {
    for (const seed of [1, 2, 3]) {
      const { site, owner, press, presses, whereNow } = home({ seed })
      const others = ROOMS.filter((name) => name !== owner)
      const room = delayMs > 0 ? owner : others[1]
      press(heardIn(others[0])).run(10_000)
      if (delayMs < 0) site.stall(owner).crash(owner).run(-delayMs)
      press(heardIn(room)).run(Math.max(0, delayMs)).crash(owner).settle()
      const told = new Set(presses().map(({ id, place }) => `${place} ${id}`))
      expect([...told].map((line) => line[0])).toEqual([others[0], room])
      expect(whereNow()).toEqual([room, room])
    }
  })

  test('a badge that is heard all the time still outweighs one noisy frame', () => {
    const { site, owner, stay, press, places } = home()
    const [room, other] = ROOMS.filter((name) => name !== owner)
    stay(room, 20)
    site.stall(owner).crash(owner)
    press({ [room]: -78, [other]: -55 }).run(1000)
    stay(room, 8)
    expect(places()).toEqual([room])
  })

  test('a press names its room though the wearer has walked on, and does not move it back', () => {
    const { site, owner, stay, press, places, whereNow } = home()
    const [room, other] = ROOMS.filter((name) => name !== owner)
    stay(room, 20)
    site.stall(owner).crash(owner)
    press(heardIn(room)).run(1000)
    stay(other, 6)
    expect([...places(), ...whereNow()]).toEqual([room, other, other])
  })

  test('a press that only its own radio heard is not lost', () => {
    const { site, owner, press, places } = home()
    press({ [owner]: -50 }).run(20)
    site.crash(owner).settle()
    expect(places()).toEqual([owner])
  })
})

describe('an MQTT button', () => {
  const pushed = (settings, arrange = () => {}) => {
    const it = home({ devices: { knob: { topic: 'knob', profile: 'zigbee2mqtt', ...settings } } })
    arrange(it)
    it.site.publish('a', 'knob', '{"action":"single"}').run(1000)
    return it.places()
  }

  test('is at its place, whoever carries it', () => {
    expect(pushed({ place: 'c', carriedBy: 'handset' }, ({ stay }) => stay('b', 3))).toEqual(['c'])
  })

  test("is where its carrier's badge is, or was when it was lost", () => {
    expect(pushed({ carriedBy: 'handset' }, ({ stay }) => stay('b', 3))).toEqual(['b'])
    expect(pushed({ carriedBy: 'handset' }, ({ stay, site }) => stay('b', 3) ?? site.run(400_000))).toEqual(['b'])
  })

  test('is where its carrier says that it is', () => {
    const report = ({ site }) => site.client('handset').publish('$me/location', '{"place":"c"}') && site.run(1000)
    expect(pushed({ carriedBy: 'handset' }, report)).toEqual(['c'])
  })

  test('is otherwise at the gateway where it enters', () => {
    expect(pushed({})).toEqual(['a'])
  })
})
