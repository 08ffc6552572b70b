import { describe, expect, test } from 'vitest'
import { simulate } from '../../simulator/simulation.ts'
import { withSqliteFolders } from '../../simulator/sqlite-folder.ts'
import { bthome, numberedPress, PRESS } from '../support/bthome-frames.ts'

const ADDRESS = 'c4:7c:8d:6a:10:08'
const THREE = ['hall', 'lounge', 'stairs']
const numbered = (packetId) => bthome(numberedPress(packetId))

function home(mesh = ['hall'], layout = {}) {
  const rules = { call: { when: { topic: 'waypost/button/+' }, alert: [{ to: 'staff' }] } }
  const definition = { places: {}, receivers: {}, devices: { pendant: { address: ADDRESS } }, rules }
  const site = simulate({ mesh, settings: { site: definition }, ...layout }).run(4000)
  const owner = site.gateway('hall').core.mesh.ownerOf('pendant')
  const radio = mesh.find((name) => name !== owner) ?? owner
  site.client('desk').connect(radio).subscribe('waypost/button/#').drop()
  site.run(1000)
  return {
    site,
    owner,
    radio,
    air: (frame = numbered(7), forMs = 1000) => site.advertise(ADDRESS, { [radio]: -50 }, frame).run(forMs),
    restart(how, offMs = 500, back = mesh) {
      for (const name of mesh) site[how](name)
      site.run(offMs)
      for (const name of back) site.start(name)
      site.run(500)
    },
    ids() {
      const desk = site.settle().client('desk').connect(radio)
      site.settle()
      return desk.received.map((payload) => JSON.parse(payload).id)
    },
  }
}

describe.each([
  ['stop', ['hall']],
  ['crash', ['hall']],
  ['stop', THREE],
  ['crash', THREE],
])('across a %s of %j', (how, mesh) => {
  // While a mesh forms, a member may own the device for a moment and publish the same id again.
  const presses = (ids) => (mesh.length > 1 ? [...new Set(ids)] : ids)

  test.each([1, 120])('a press that has been on air for %i s stays one press', (seconds) => {
    const { air, restart, ids } = home(mesh)
    for (let round = 0; round < 3; round++) {
      if (round > 0) restart(how)
      for (let second = 0; second < seconds; second++) air()
    }
    expect(presses(ids())).toHaveLength(1)
  })

  test.each([
    ['another packet id', numbered(7), numbered(8), 500],
    ['no packet id', bthome(PRESS), bthome(PRESS), 500],
    ['the same packet id 10 s later', numbered(7), numbered(7), 9000],
  ])('a frame with %s is a new press, though the wall clock has stood still', (_, first, second, offMs) => {
    const { site, air, restart, ids } = home(mesh)
    air(first)
    for (const name of mesh) site.jumpClock(name, -offMs)
    restart(how, offMs)
    air(second)
    expect(new Set(ids()).size).toBe(2)
  })

  test('the same frame is a new press if the machines have booted, as nothing says how long they were off', () => {
    const { site, air, restart, ids } = home(mesh)
    air()
    for (const name of mesh) site.gateway(name).boots++
    restart(how)
    air()
    expect(new Set(ids()).size).toBe(2)
  })

  test('the real store keeps the press', () => {
    withSqliteFolders((newFolder) => {
      const { air, restart, ids } = home(mesh, { newFolder })
      air()
      restart(how)
      air()
      expect(presses(ids())).toHaveLength(1)
    })
  })
})

test.each(['stop', 'crash'])('an answered call stays so if the owner is the last back from a %s', (how) => {
  const { site, owner, radio, air, restart, ids } = home(THREE)
  const staff = site.client('staff').connect(radio).subscribe('$me/alerts')
  const raised = () => staff.received.map((text) => JSON.parse(text)).filter(({ state }) => state === 'raised')
  air()
  staff.publish('$me/alerts', JSON.stringify({ id: raised()[0].id }))
  air()
  const others = THREE.filter((name) => name !== owner)
  restart(how, 500, others)
  for (let second = 0; second < 20; second++) air()
  staff.connect(radio)
  site.start(owner)
  expect(new Set(ids()).size).toBe(1)
  expect(raised()).toHaveLength(1)
})

test('a press is published whenever a crash falls, if it is still on air afterwards', () => {
  for (let afterMs = 96; afterMs < 110; afterMs++) {
    const { air, restart, ids } = home()
    air(numbered(7), afterMs)
    restart('crash')
    air()
    expect(ids()).toHaveLength(1)
  }
})

test('a short press costs no further commit, nor in the end does a frame that never leaves the air', () => {
  const { site, air } = home()
  const { disk } = site.gateway('hall')
  const commitsOver = (seconds, frame) => {
    const before = disk.commits
    for (let second = 0; second < seconds; second++) frame ? air(frame) : site.run(1000)
    return disk.commits - before
  }
  air(numbered(7), 2000)
  expect(commitsOver(1, numbered(7)) + commitsOver(30)).toBe(0)
  commitsOver(610, numbered(8))
  expect(commitsOver(60, numbered(8))).toBeLessThan(3)
})
