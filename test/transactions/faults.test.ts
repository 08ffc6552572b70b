import { describe, expect, test } from 'vitest'
import {
  abort,
  begin,
  command,
  commit,
  got,
  outcomes,
  party,
  put,
  simulated,
  states,
  triggerOf,
  watcher,
} from './parties.ts'

const SITE = { mesh: ['hall', 'yard', 'shed'], uplinks: { cab: 'yard' } }
const distinct = (client) => [...new Set(got(client))]
const hasAskedAtHall = (site) =>
  site.gateway('hall').core.transactions.stores.table.of({ id: 'office' }).at(-1).value.commit

function opened(at = 'hall', options = undefined, layout = SITE) {
  const site = simulated(layout)
  const [desk, bin] = [watcher(site, 'shed'), watcher(site, 'shed', '$visible/abort/')]
  const office = party(site, 'office', at)
  site.run(2000)
  if (options) begin(office, 't', options)
  return { site, desk, bin, office: put(office, 't', 'one') }
}

describe('a restart', () => {
  test.each(['crash', 'stop'])('by a %s keeps an open transaction', (how) => {
    const { site, office, desk } = opened()
    site[how]('hall').run(500).start('hall').run(3000)
    commit(put(office.connect('hall'), 't', 'two'), 't', 2)
    site.run(1000)
    expect([outcomes(office, 't'), got(desk)]).toEqual([['committed'], ['one', 'two']])
  })

  test('keeps its time limit', () => {
    const { site, bin } = opened('hall', { timeout: '10s' })
    site.run(6000).crash('hall').start('hall').run(2000)
    expect(got(bin)).toEqual([])
    site.run(9000)
    expect(got(bin)).toEqual(['one'])
  })

  test('at any step of a commit publishes all, once', () => {
    for (let ms = 0; ms < 30; ms += 2) {
      const { site, office, desk } = opened()
      put(office, 't', 'two')
      site.waits = false
      commit(office, 't')
      site.run(ms).crash('hall').start('hall')
      office.connect('hall')
      site.run(8000)
      expect([ms, outcomes(office, 't'), got(desk)]).toEqual([ms, ['committed'], ['one', 'two']])
    }
  })

  test.each([
    ['hall', 'hall'],
    ['hall', 'yard'],
    ['hall', 'cab'],
    ['yard', 'hall'],
    ['cab', 'cab'],
    ['cab', 'hall'],
  ])('of the %s that loses messages and their commit lets the %s take them again', (lost, next) => {
    const { site, office, desk } = opened()
    office.drop().connect(lost)
    site.run(1000).hangDisk(lost, true).waits = false
    commit(put(put(office, 'other', 'never'), 't', 'two'), 't')
    site.run(500).crash(lost).start(lost).run(3000)
    office.connect(next)
    site.run(8000)
    expect([outcomes(office, 't'), got(desk).sort()]).toEqual([['committed'], ['one', 'two']])
  })

  test('of everything keeps a reaction waiting for its trigger', () => {
    const site = simulated(SITE)
    const [office, van] = [
      party(site, 'office', 'hall'),
      party(site, 'van', 'cab').subscribe('$visible/immediate/job/order'),
    ]
    const desk = watcher(site, 'shed')
    put(begin(office, 't', { awaitReaction: ['van'] }), 't', 'order')
    site.run(500)
    commit(put(begin(van, 'r', { trigger: triggerOf(van, 'order'), shared: true }), 'r', 'reply'), 'r')
    for (const name of site.gateways.keys()) site.crash(name)
    for (const name of site.gateways.keys()) site.start(name)
    site.run(5000)
    van.connect('cab')
    desk.connect('shed')
    commit(office.connect('hall'), 't')
    site.settle()
    expect([outcomes(office, 't'), outcomes(van, 'r'), got(desk).sort()]).toEqual([
      ['committed'],
      ['committed'],
      ['order', 'reply'],
    ])
  })
})

describe('roaming', () => {
  const routes = [
    ['hall', 'yard', 'shed'],
    ['hall', 'yard', 'hall'],
    ['hall', 'cab', 'cab'],
    ['cab', 'hall', 'yard'],
    ['hall', 'cab', 'hall'],
  ]

  test.each(routes)('from %s by %s to %s, it commits whole', (first, second, third) => {
    const { site, office, desk } = opened(first)
    commit(put(put(office.connect(second), 't', 'two').connect(third), 't', 'three'), 't', 3)
    site.run(2000)
    const published = [first, second].includes('cab') ? got(desk).sort() : got(desk)
    const expected = [first, second].includes('cab') ? ['one', 'three', 'two'] : ['one', 'two', 'three']
    expect([states(office, 't'), published]).toEqual([['committed'], expected])
  })

  test.each(routes)('from %s by %s to %s, it aborts whole', (first, second, third) => {
    const { site, office, desk, bin } = opened(first)
    abort(put(office.connect(second), 't', 'two').connect(third), 't')
    site.run(2000)
    expect([states(office, 't'), got(desk), got(bin).sort()]).toEqual([['aborted'], [], ['one', 'two']])
  })

  test.each(['yard', 'cab'])('an outcome follows its client to the %s', (to) => {
    const { site, office } = opened('hall', { timeout: '1s' })
    office.disconnect()
    site.run(3000)
    office.connect(to)
    site.run(2000)
    expect(outcomes(office, 't')).toEqual(['aborted'])
  })

  test.each(['yard', 'cab'])('a commit that is repeated at the %s is harmless', (to) => {
    const { site, office, desk } = opened()
    commit(office, 't')
    site.run(500)
    commit(office.connect(to), 't')
    site.run(2000)
    expect([states(office, 't'), got(desk)]).toEqual([['committed'], ['one']])
  })
})

describe('a partition', () => {
  test.each([
    ['yard', 5000],
    ['cab', 5000],
    ['yard', 30_000],
    ['cab', 30_000],
  ])('leaves a commit at the %s in doubt, and ends one way for all after %i ms', (at, ms) => {
    const { site, office, desk, bin } = opened('hall', { timeout: '20s' })
    put(office.connect(at), 't', 'two')
    site.run(500).cut('hall')
    commit(office, 't')
    site.run(ms)
    expect([states(office, 't'), got(desk)]).toEqual([['open', 'in-doubt'], []])
    site.heal().settle()
    const endings = [
      [['committed'], ['one', 'two'], []],
      [['aborted'], [], ['one', 'two']],
    ]
    // Past its time limit, it may have aborted before its coordinator hears of the commit.
    expect(endings.slice(0, ms > 20_000 ? 2 : 1)).toContainEqual([
      outcomes(office, 't'),
      got(desk).sort(),
      got(bin).sort(),
    ])
  })

  test('does not hold up a transaction whose coordinator is with its client', () => {
    const { site, office, desk } = opened('cab')
    site.cut('cab')
    commit(office, 't')
    site.run(500)
    expect([states(office, 't'), got(desk)]).toEqual([['committed'], []])
    site.heal().settle()
    expect(got(desk)).toEqual(['one'])
  })

  test("leaves a van's reaction in doubt until it hears how the office's transaction ended", () => {
    const { site, office, desk } = opened()
    const van = party(site, 'van', 'cab').subscribe('$visible/immediate/job/order')
    put(office, 't', 'order')
    site.run(500).cut('cab')
    commit(put(begin(van, 'r', { trigger: triggerOf(van, 'order'), if: 'committed' }), 'r', 'reply'), 'r')
    commit(office, 't')
    site.run(8000)
    expect(states(van, 'r')).toEqual(['open', 'in-doubt'])
    site.heal().settle()
    expect([outcomes(van, 'r'), got(desk)]).toEqual([['committed'], ['one', 'order', 'reply']])
  })

  test('does not let a shared reaction time out by itself once its trigger may have counted it', () => {
    const { site, office, desk } = opened()
    const van = party(site, 'van', 'cab').subscribe('$visible/immediate/job/order')
    put(office, 't', 'order')
    site.run(500)
    commit(put(begin(van, 'r', { trigger: triggerOf(van, 'order'), shared: true, timeout: '2s' }), 'r', 'reply'), 'r')
    site.run(500).cut('cab')
    commit(office, 't')
    site.run(10_000).heal().settle()
    expect([outcomes(office, 't'), outcomes(van, 'r'), got(desk)]).toEqual([
      ['committed'],
      ['committed'],
      ['one', 'order', 'reply'],
    ])
  })

  test.each([undefined, 2])(
    'a transaction that began in it and crosses over is whole in the end (count %s)',
    (count) => {
      const { site, office, desk, bin } = opened()
      abort(office, 't')
      site.run(2000).cut('hall').run(3000)
      commit(put(put(office, 'u', 'first').connect('yard'), 'u', 'second'), 'u', count)
      site.run(3000)
      if (count) expect(got(desk)).toEqual([])
      site.heal().run(70_000)
      const ending = [outcomes(office, 'u'), got(desk).sort(), got(bin).slice(1).sort()]
      const committed = [['committed'], ['first', 'second'], []]
      expect(count ? [committed, [['aborted'], [], ['first', 'second']]] : [committed]).toContainEqual(ending)
    },
  )

  test.each([
    ['hall', 'yard'],
    ['cab', 'hall'],
    ['hall', 'cab'],
  ])('the options of a begin at the %s hold for a client that crosses over to the %s', (from, to) => {
    for (const [options, outcome, published] of [
      [{}, 'committed', ['first']],
      [{ awaitDelivery: ['nobody'] }, 'aborted', []],
    ]) {
      const { site, office, desk } = opened(from)
      site.run(2000).cut(from).run(3000)
      put(
        begin(office, 'u', { ...options, timeout: '20s' })
          .connect(to)
          .subscribe('$me/tx'),
        'u',
        'first',
      )
      command(office, { id: 'u', do: 'commit', begun: true })
      site.run(500).heal().run(30_000)
      expect([outcomes(office, 'u'), got(desk)]).toEqual([[outcome], published])
    }
  })

  test('one that began across an uplink does not time out there while its client may be committing here', () => {
    const { site, office, desk } = opened()
    office.connect('cab')
    site.run(2000).cut('cab')
    commit(put(put(begin(office, 'u', { timeout: '2s' }), 'u', 'first').connect('hall'), 'u', 'second'), 'u')
    site.run(10_000).heal().settle()
    expect([outcomes(office, 'u'), got(desk)]).toEqual([['committed'], ['second', 'first']])
  })

  test.each([
    ['hall', 'committed', ['first']],
    ['yard', 'aborted', []],
  ])(
    'one that is sent again on the other side, and awaits a client at the %s, is %s on both',
    (at, outcome, published) => {
      const { site, office, desk } = opened()
      watcher(site, at, '$visible/immediate/', 'van')
      site.run(2000).cut('hall').run(3000).waits = false
      commit(put(begin(office, 'u', { awaitDelivery: ['van'], timeout: '2s' }), 'u', 'first'), 'u')
      site.timeline.run(100, () => hasAskedAtHall(site))
      office.connect('yard')
      site.run(8000).heal().settle()
      expect([outcomes(office, 'u'), [...new Set(got(desk))]]).toEqual([[outcome], published])
    },
  )

  test('the rest of a committed transaction that is sent again on the other side is not called aborted', () => {
    const { site, office, desk } = opened()
    site.run(2000).cut('hall').run(3000)
    put(office, 'u', 'first')
    site.waits = false
    commit(put(office, 'u', 'second'), 'u', 2)
    site.timeline.run(100, () => hasAskedAtHall(site))
    office.connect('yard')
    site.run(8000).heal().settle()
    expect([outcomes(office, 'u'), distinct(desk).sort()]).toEqual([['committed'], ['first', 'second']])
  })

  test.each(['cut', 'stall'])('what has committed is not called aborted across an uplink that is %s', (how) => {
    const { site, office } = opened()
    commit(office, 't')
    site.run(2000)[how]('cab')
    commit(office.connect('cab').subscribe('$me/tx'), 't')
    site.run(500)
    expect(states(office, 't')).toEqual(['committed', 'unknown'])
    site.heal().settle()
    commit(commit(office, 't'), 'never')
    site.run(500)
    expect([outcomes(office, 't'), states(office, 'never')]).toEqual([['committed'], ['aborted']])
  })

  test('a gateway that may not know of a transaction says so', () => {
    const { site, office } = opened()
    site.run(2000).cut('hall').run(3000)
    commit(put(office, 'u', 'first').connect('yard'), 'u')
    site.run(3000)
    expect(states(office, 'u')).toEqual(['unknown'])
  })
})

describe.each([
  ['replaced', (site) => site.wipe('hall').run(1000).start('hall')],
  [
    'removed',
    (site) => site.wipe('hall').run(1000).gateway('yard').core.registry.set('removals', 'hall', { by: 'yard' }),
  ],
])('a coordinator that is destroyed and %s', (_, destroy) => {
  test.each(['hall', 'yard', 'cab'])('at any step of a commit from the %s leaves one outcome', (at) => {
    for (const ms of [0, 2, 4, 6, 8, 10, 13, 16, 20, 25, 30, 40, 1500]) {
      const { site, office, desk, bin } = opened()
      put(office.connect(at), 't', 'two')
      site.run(2000).waits = false
      commit(office, 't', 2)
      destroy(site.run(ms))
      if (at === 'hall') office.connect('yard')
      site.settle()
      const ending = [ms, outcomes(office, 't'), distinct(desk).sort(), got(bin)]
      expect(ending).toEqual([ms, ['committed'], ['one', 'two'], []])
    }
  })

  test('leaves a transaction that nobody ends to time out', () => {
    const { site, office, bin } = opened('hall', { timeout: '5s' })
    destroy(site)
    office.connect('yard')
    site.run(25_000)
    expect([outcomes(office, 't'), got(bin)]).toEqual([['aborted'], ['one']])
  })
})

describe('a backbone', () => {
  const sites = () => simulated({ meshes: [['oak1', 'oak2'], ['elm']], carriers: ['oak1', 'elm'] })

  test('carries only committed messages, as ordinary ones', () => {
    const site = sites()
    const far = ['', '$visible/immediate/', '$visible/abort/'].map((prefix) => watcher(site, 'elm', prefix))
    const office = put(put(party(site, 'office', 'oak2'), 't', 'one', 'two'), 'u', 'never')
    site.run(3000)
    expect(far.map(got)).toEqual([[], [], []])
    abort(commit(office, 't'), 'u')
    site.run(3000)
    expect(far.map(got)).toEqual([['one', 'two'], ['one', 'two'], []])
    expect(site.cluster.topics.filter((topic) => topic.includes('never'))).toEqual([])
  })

  test('a move to another site aborts what has not asked to commit', () => {
    const site = sites()
    const [desk, bin] = [watcher(site, 'oak1'), watcher(site, 'oak1', '$visible/abort/')]
    const office = put(party(site, 'office', 'oak2'), 't', 'one').connect('elm')
    site.run(5000)
    commit(put(office, 't', 'two'), 't')
    site.settle()
    expect([outcomes(office, 't'), got(desk), got(bin)]).toEqual([['aborted'], [], ['one']])
  })
})

describe('a failing disk', () => {
  const moves = [
    ['yard', 'hall'],
    ['yard', 'shed'],
    ['cab', 'hall'],
    ['hall', 'cab'],
  ]
  test.each(moves)('at the %s does not double what is sent again at the %s', (failing, next) => {
    const { site, office, desk } = opened()
    office.drop().connect(failing)
    site.run(1000).hangDisk(failing, true).waits = false
    commit(put(office, 't', 'two'), 't')
    site.run(200)
    office.drop().connect(next)
    site.run(1500).hangDisk(failing, false).run(8000)
    expect([outcomes(office, 't'), got(desk).sort()]).toEqual([['committed'], ['one', 'two']])
  })

  test('does not double a transaction that came in one piece, and is sent again elsewhere', () => {
    const site = simulated(SITE)
    const [desk, office] = [watcher(site, 'shed'), party(site, 'office', 'hall')]
    site.run(2000).hangDisk('hall', true).waits = false
    commit(put(office, 't', 'one', 'two'), 't')
    site.run(200)
    office.drop().connect('yard')
    site.run(1500).hangDisk('hall', false).run(8000)
    expect([outcomes(office, 't'), got(desk)]).toEqual([['committed'], ['one', 'two']])
  })
})
