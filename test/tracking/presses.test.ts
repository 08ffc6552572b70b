import { describe, expect, test } from 'vitest'
import { ADDRESS, heardIn, home, pressFrame } from './pendant-home.ts'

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
