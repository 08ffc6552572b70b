import { expect, test } from 'vitest'
import { simulate } from '../../simulator/simulation.ts'

const mesh = ['hall', 'lounge', 'stairs']
const ADDRESS = 'c4:7c:8d:6a:10:08'
const NUMBERED = '0816d2fc4400073a01'
const UNNUMBERED = '0616d2fc443a01'

function home(layout = {}) {
  const each = (value) => Object.fromEntries(mesh.map((name) => [name, value(name)]))
  const definition = {
    places: each(() => ({})),
    receivers: each((place) => ({ place })),
    devices: { pendant: { address: ADDRESS } },
    rules: {},
  }
  const site = simulate({ mesh, settings: { site: definition }, ...layout }).run(4000)
  const owner = site.gateway('hall').core.mesh.ownerOf('pendant')
  const other = mesh.find((name) => name !== owner)
  site.client('desk').connect('hall').subscribe('waypost/button/#').drop()
  site.run(1000)
  const presses = () => {
    const desk = site.heal().settle().client('desk').connect('hall')
    site.settle()
    return desk.received.map((payload) => JSON.parse(payload))
  }
  return { site, owner, other, presses, ids: () => presses().map(({ id }) => id) }
}

test('both sides of a partition give a press one id, whatever their wall clocks say', () => {
  const { site, owner, other, ids } = home()
  site.jumpClock(other, -3_600_000).cut(other).run(5000)
  site.advertise(ADDRESS, { [owner]: -50, [other]: -60 }, NUMBERED).run(1000)
  const [first, ...rest] = ids()
  expect(rest).toEqual([first])
})

test('an owner and its successor give a press one id, at whatever moment it is made', () => {
  for (let waitMs = 0; waitMs < 2600; waitMs += 200) {
    const { site, owner, other, ids } = home()
    // Faint, so that the owner is still waiting for the third radio when it is cut off.
    site.run(waitMs).advertise(ADDRESS, { [owner]: -70 }, UNNUMBERED)
    site.run(250).advertise(ADDRESS, { [other]: -80 }, UNNUMBERED)
    site.run(90).stall(owner).run(5000)
    const [first, ...rest] = ids()
    expect(rest).toEqual([first])
  }
})

test('a frame that stays on air is not pressed again by a takeover', () => {
  const { site, owner, other, ids } = home()
  for (let second = 0; second < 40; second++) {
    if (second === 20) site.crash(owner)
    site.advertise(ADDRESS, { [other]: -60 }, NUMBERED).run(1000)
  }
  site.start(owner)
  expect(ids()).toHaveLength(1)
})

test.each([NUMBERED, UNNUMBERED])('a press after a power cut that set the clocks back has a new id', (frame) => {
  const { site, other, ids } = home()
  for (let round = 0; round < 3; round++) {
    const beganMs = site.timeline.nowMs
    for (const name of mesh) site.crash(name)
    for (const name of mesh) site.start(name)
    site.settle().advertise(ADDRESS, { [other]: -60 }, frame)
    site.settle()
    for (const name of mesh) site.jumpClock(name, beganMs - site.timeline.nowMs)
  }
  expect(new Set(ids()).size).toBe(3)
})

test('two presses that wait together for a new owner stay two', () => {
  const { site, other, ids } = home()
  site.crash(other).start(other).cut(other)
  for (const pauseMs of [2600, 0]) site.advertise(ADDRESS, { [other]: -60 }, UNNUMBERED).run(pauseMs)
  expect(new Set(ids()).size).toBe(2)
})

test('a press is not lost by a clean stop while its owner is out of reach', () => {
  const { site, other, presses } = home()
  site.stall(other).advertise(ADDRESS, { [other]: -60 }, NUMBERED)
  site.run(100).stop(other).cut(other).run(1000).start(other)
  expect(presses()).toMatchObject([{ device: 'pendant', place: other }])
})

test('a press is not lost by a clean stop before the gateway has settled', () => {
  const { site, other, presses } = home()
  site.crash(other).cut(other).start(other).run(100)
  site.advertise(ADDRESS, { [other]: -60 }, NUMBERED)
  site.run(100).stop(other).run(1000).start(other)
  expect(presses()).toMatchObject([{ device: 'pendant', place: other }])
})

test('a gateway that stops before its receipt comes gives the id that the owner does', () => {
  const { site, owner, other, ids } = home()
  site.advertise(ADDRESS, { [owner]: -50, [other]: -60 }, NUMBERED)
  site.run(100).stall(other).stop(other).cut(other).run(1000).start(other)
  const [first, ...rest] = ids()
  expect(rest).toEqual([first])
})
