import { expect, test } from 'vitest'
import { simulate } from '../../simulator/simulation.ts'
import { bthome, numberedPress } from '../support/bthome-frames.ts'

const ADDRESS = 'c4:7c:8d:6a:10:08'
const mesh = ['hall', 'lounge', 'stairs']

function afterPowerCut(first) {
  const rules = { call: { when: { topic: 'waypost/button/+' }, alert: [{ to: 'staff' }] } }
  const definition = { places: {}, receivers: {}, devices: { pendant: { address: ADDRESS } }, rules }
  const site = simulate({ mesh, settings: { site: definition } }).run(5000)
  for (const name of mesh) site.crash(name)
  return {
    site: site.start(first),
    others: mesh.filter((name) => name !== first),
    press: () => site.advertise(ADDRESS, { [first]: -50 }, bthome(numberedPress(7))),
  }
}

const statesOf = (client) => client.received.map((payload) => JSON.parse(payload).state)

test.each(mesh)(
  'a press that %s hears as it starts alone, with a disk that hangs, rings once others return',
  (first) => {
    const { site, others, press } = afterPowerCut(first)
    site.run(300)
    press().run(400).hangDisk(first, true).run(6000)
    for (const name of others) site.start(name)
    site.run(4000)
    const staff = site.client('staff').connect(others[0]).subscribe('$me/alerts')
    site.run(1000)
    expect(statesOf(staff)).toEqual(['raised'])
  },
)

test.each(mesh)('a press that was answered at %s, alone with a full disk, does not ring again', (first) => {
  const { site, others, press } = afterPowerCut(first)
  site.run(5000)
  const staff = site.client('staff').connect(first).subscribe('$me/alerts')
  site.run(500).fillDisk(first, true)
  press().run(3000)
  staff.publish('$me/alerts', JSON.stringify({ id: JSON.parse(staff.received[0]).id }))
  site.run(1000)
  for (const name of others) site.start(name)
  site.run(10_000).fillDisk(first, false).settle()
  expect(statesOf(staff)).toEqual(['raised', 'cleared'])
})
