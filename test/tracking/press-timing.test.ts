import { describe, expect, test } from 'vitest'
import { ADDRESS, heardIn, home, pressFrame } from './pendant-home.ts'

const EARLY_MS = 250
const LATE_MS = 300

describe.each([{ mesh: true }, { mesh: false }])('with mesh: $mesh', (layout) => {
  test.each([
    ['every radio has heard it', { a: -65, b: -80, c: -90 }],
    ['it was beside a radio', { a: -50 }],
  ])('a press is early if %s', (_, signals) => {
    const { press, places } = home(layout)
    press(signals).run(EARLY_MS)
    expect(places()).toEqual(['a'])
  })

  test("a fixed button's press is early, however faint", () => {
    const { press, places } = home({ ...layout, devices: { pendant: { address: ADDRESS, place: 'c' } } })
    press({ a: -80, b: -82 }).run(EARLY_MS)
    expect(places()).toEqual(['c'])
  })

  test('a press between two rooms waits for its repeat', () => {
    const { press, advertise, places } = home(layout)
    press({ a: -70, b: -73, c: -90 }).run(200)
    advertise({ a: -80, b: -55, c: -90 }, pressFrame(1)).run(1000)
    expect(places()).toEqual(['b'])
  })

  test('a radio that has never been heard from is waited for, and no longer than it takes', () => {
    const { press, advertise, places } = home(layout)
    press({ a: -65, c: -85 }).run(200)
    advertise({ b: -50 }, pressFrame(1)).run(100)
    expect(places()).toEqual(['b'])
  })

  test("a silent pendant's faint press waits even for a prompt radio, which may have lost a packet", () => {
    const { site, press, advertise, stay, places } = home(layout)
    stay('a', 10)
    site.run(60_000)
    press({ a: -70, c: -85 }).run(LATE_MS)
    advertise({ b: -50 }, pressFrame(1)).run(1000)
    expect(places()).toEqual(['b'])
  })

  test('once it has been repeated, prompt radios that have heard nothing are out of range', () => {
    const { site, press, advertise, stay, places } = home(layout)
    stay('a', 10)
    site.run(60_000)
    press({ a: -70, b: -85 }).run(50)
    advertise({ a: -70, b: -85 }, pressFrame(1)).run(50)
    advertise({ a: -70, b: -85 }, pressFrame(1)).run(EARLY_MS - 100)
    expect(places()).toEqual(['a'])
  })

  test('a badge that is heard all the time does not wait for prompt radios that are out of range', () => {
    const { press, stay, places } = home(layout)
    stay('a', 10)
    press({ a: -65, b: -85 }).run(EARLY_MS)
    expect(places()).toEqual(['a'])
  })

  test('a radio that has been late is waited for, however loud the others are', () => {
    const { site, press, advertise, stay, places } = home(layout)
    stay('c', 10)
    advertise({ a: -80, c: -50 }).run(LATE_MS)
    advertise({ b: -80 }).run(1000)
    stay('c', 10)
    site.run(60_000)
    press({ a: -54, c: -85 }).run(LATE_MS)
    advertise({ b: -40 }, pressFrame(1)).run(1000)
    expect(places()).toEqual(['b'])
  })
})

test('a gateway that is down holds a press no longer than a late radio would', () => {
  const { site, owner, press, places } = home()
  const [room, down] = ['a', 'b', 'c'].filter((name) => name !== owner)
  site.stall(down).crash(down).run(10_000)
  press({ ...heardIn(room), [room]: -65 }).run(420)
  expect(places()).toEqual([room])
})
