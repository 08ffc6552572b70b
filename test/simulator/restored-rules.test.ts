import { expect, test } from 'vitest'
import { restoredState } from '../../gateway/cli/backup/restored-state.ts'
import { simulate } from '../../simulator/simulation.ts'

const HOUR_MS = 3_600_000
const call = { when: { topic: 'press' }, per: 'n', alert: [{ to: 'staff' }] }
const door = {
  states: { shut: [{ on: { topic: 'open' }, to: 'ajar' }], ajar: [{ on: { topic: 'open' }, to: 'wide' }], wide: [] },
}

function depot(mesh = ['hq']) {
  const site = simulate({ mesh, uplinks: { van: 'hq' } })
  const { registry } = site.gateway('hq').core
  for (const name of mesh) registry.set('gateways', name, { origin: name })
  for (const [name, rule] of Object.entries({ call, door })) registry.set('rules', name, rule)
  site.run(5000)
  const wallMs = () => site.gateway('hq').wallOffsetMs + Math.floor(site.timeline.nowMs)
  let readers = 0
  return {
    site,
    press: (at, n) => site.publish(at, 'press', JSON.stringify({ n })).run(2000),
    backUp() {
      const { origin, heads, records, runningMs } = site.run(2000).gateway('hq').disk.folder.open()
      const label = { gateway: 'hq', time: new Date(wallMs()).toISOString() }
      return { label, origins: [{ id: origin, head: heads[origin] }], records, runningMs }
    },
    restore(backup, laterMs = 0) {
      const { records } = restoredState(backup, wallMs() + laterMs)
      const { folder } = site.wipe('hq').gateway('hq').disk
      folder.commit({ runs: [], prunes: [], records, runningMs: backup.runningMs })
      return site.start('hq').settle()
    },
    /** What the rule has published at the restored gateway. */
    events(rule = 'call') {
      const reader = site.client(`reader ${readers++}`).connect('hq').subscribe(`$past/1h,local/waypost/event/${rule}`)
      site.settle()
      return reader.arrivals.map(({ payload }) => JSON.parse(payload))
    },
    /** A handset that has lost its session, and subscribes again. */
    ringing() {
      const staff = site.client('staff').drop()
      const before = staff.arrivals.length
      staff.connect('hq', { cleanStart: true }).subscribe('$me/alerts')
      site.settle()
      const bodies = staff.arrivals.slice(before).map(({ payload }) => JSON.parse(payload))
      return bodies.filter(({ state }) => state === 'raised')
    },
    answer: ({ id }) => site.client('staff').publish('$me/alerts', JSON.stringify({ id })) && site.run(2000),
  }
}

const keys = (bodies) => bodies.map(({ key }) => key)
const interludes = {
  'at once': () => {},
  'after longer than the rule has run': (site) => site.run(HOUR_MS / 4),
  'after the van has restarted': (site) => site.stop('van').run(2000).start('van').run(2000),
  'while the van is away': (site) => site.cut('van'),
}

test.each(Object.keys(interludes))('a lone parent, restored %s, rings just what it had not taken', (when) => {
  const { site, press, backUp, restore, ringing, answer } = depot()
  press('van', 'before')
  answer(ringing()[0])
  const backup = backUp()
  press('van', 'since')
  answer(ringing()[0])
  site.wipe('hq').run(8000)
  press('van', 'meanwhile')
  interludes[when](site)
  restore(backup).crash('hq').start('hq').heal().settle()
  expect(keys(ringing())).toEqual(['meanwhile'])
  press('van', 'after')
  press('hq', 'here')
  expect(keys(ringing())).toEqual(['meanwhile', 'after', 'here'])

  for (const alert of ringing()) answer(alert)
  restore(backup)
  expect(ringing()).toEqual([])
})

test("an alert that was open in a lone gateway's backup rings again, or is abandoned on record after a day", () => {
  const { press, backUp, restore, ringing, events } = depot()
  press('hq', 'open')
  const backup = backUp()
  restore(backup, 23 * HOUR_MS)
  expect(keys(ringing())).toEqual(['open'])
  restore(backup, 25 * HOUR_MS)
  expect(ringing()).toEqual([])
  expect(events()).toMatchObject([{ key: 'open', state: 'abandoned' }])
})

test("a lone gateway's rule goes on from its state in the backup", () => {
  const { site, backUp, restore, events } = depot()
  site.publish('hq', 'open', '{}')
  restore(backUp()).publish('hq', 'open', '{}').run(2000)
  expect(events('door')).toMatchObject([{ state: 'wide' }])
})

test.each(['at once', 'late'])("a restored member rings a waiting press, and the site's state wins: %s", (when) => {
  const { site, press, backUp, restore, ringing, answer } = depot(['hq', 'yard'])
  const desk = site.client('desk').connect('yard').subscribe('waypost/event/door')
  const open = (at) => site.publish(at, 'open', '{}').run(2000)
  press('van', 'before')
  const backup = backUp()
  press('van', 'since')
  open('yard')
  for (const alert of ringing()) answer(alert)
  site.wipe('hq').run(8000)
  press('van', 'meanwhile')
  if (when === 'late') site.cut('yard')
  restore(backup)
  expect(keys(ringing())).toEqual(['meanwhile'])
  site.heal().settle()
  expect(keys(ringing())).toEqual(['meanwhile'])
  open('yard')
  expect(desk.arrivals.map(({ payload }) => JSON.parse(payload).state)).toEqual(['ajar', 'wide'])
})
