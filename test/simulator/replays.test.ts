import { expect, test } from 'vitest'
import { simulate } from '../../simulator/simulation.ts'
import { battery, bthome, encryptedBthome, PRESS } from '../support/bthome-frames.ts'

const pendant = { address: 'c4:7c:8d:6a:10:08', key: '7475a4a77584401780ffc3ee62dd353c' }

function home(mesh = ['hall', 'lounge', 'stairs']) {
  const site = simulate({ mesh, settings: { site: { places: {}, receivers: {}, devices: { pendant }, rules: {} } } })
  site.run(4000)
  const owner = site.gateway(mesh[0]).core.mesh.ownerOf('pendant')
  const radio = mesh.find((name) => name !== owner) ?? owner
  const desk = site.client('desk')
  const listen = () => desk.connect(radio).subscribe('waypost/button/#').subscribe('waypost/reading/#')
  listen()
  const air = (data) => site.advertise(pendant.address, { [radio]: -50 }, data)
  // Long enough for the copies of a press to be forgotten.
  const send = (counter, objects = PRESS) => air(encryptedBthome(pendant, counter, objects)).run(15_000)
  const bodies = (kind) =>
    desk.arrivals.filter(({ topic }) => topic.includes(kind)).map(({ payload }) => JSON.parse(payload))
  const presses = () => new Set(bodies('button').map(({ id }) => id)).size
  const restartAll = () => {
    for (const name of mesh) site.crash(name)
    for (const name of mesh) site.start(name)
    site.run(5000)
    listen()
  }
  return { site, owner, radio, air, send, bodies, presses, restartAll }
}

test.each([[['hall']], [['hall', 'lounge', 'stairs']]])('a replayed press is ignored, also after %j crash', (mesh) => {
  const { site, air, send, presses, restartAll } = home(mesh)
  for (const counter of [500, 501, 500, 501]) send(counter)
  air(bthome(PRESS)).run(15_000)
  expect(presses()).toBe(2)
  restartAll()
  for (const counter of [500, 501]) send(counter)
  expect(presses()).toBe(2)
  send(502)
  expect(presses()).toBe(3)
  expect(JSON.stringify(site.logs)).toContain('old encrypted frame')
  expect(JSON.stringify(site.logs)).not.toContain(pendant.key)
})

test('a replayed reading is ignored after a crash', () => {
  const { send, bodies, restartAll } = home()
  send(500, battery(90))
  send(600, battery(50))
  restartAll()
  send(500, battery(90))
  send(601, battery(20))
  expect(bodies('reading').map((reading) => reading.battery)).toEqual([90, 50, 20])
})

test('an owner that was down during a press ignores its replay', () => {
  const { site, owner, send, presses } = home()
  site.crash(owner).run(10_000)
  send(500)
  site.start(owner).run(10_000)
  send(500)
  expect(presses()).toBe(1)
})

test('a device that has started counting again is believed by the next owner too', () => {
  const { site, owner, send, presses } = home()
  send(5000)
  for (const counter of [1, 150]) send(counter, battery(100))
  site.crash(owner).run(10_000)
  send(151)
  expect(presses()).toBe(2)
})

test('an owner that was down while the device started counting again believes it', () => {
  const { site, owner, send, presses } = home()
  send(5000)
  site.crash(owner).run(10_000)
  for (const counter of [1, 150]) send(counter, battery(100))
  site.start(owner).run(10_000)
  send(151)
  expect(presses()).toBe(2)
})

test('a late copy from just below 100 is not taken for a new battery', () => {
  const { send, presses } = home()
  send(100)
  send(99, battery(90))
  send(100)
  expect(presses()).toBe(1)
})

test('a press is not taken for a replay by an owner that crashed before publishing it', () => {
  const { air, site, owner, presses, restartAll } = home(['hall'])
  air(encryptedBthome(pendant, 500, PRESS)).run(10)
  // A commit for something else, while the press waits for the other radios' copies.
  site.publish(owner, 'other', 'x').run(60)
  restartAll()
  for (let copy = 0; copy < 10; copy++) air(encryptedBthome(pendant, 500, PRESS)).run(200)
  site.settle()
  expect(presses()).toBe(1)
})

test('pairing again forgets the counters, also at a member that was down meanwhile', () => {
  const { site, owner, radio, send, presses } = home()
  send(5000)
  site.crash(owner).run(10_000)
  const { pairing } = site.gateway(radio).core
  pairing.unpair('pendant')
  pairing.pair([{ name: 'pendant', settings: pendant }])
  site.start(owner).run(10_000)
  send(200)
  expect(presses()).toBe(2)
})
