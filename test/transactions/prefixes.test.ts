import { describe, expect, test } from 'vitest'
import { abort, answers, commit, got, LAYOUTS, party, put, simulated, states, watcher } from './parties.ts'

describe.each(LAYOUTS)('%s', (_, layout, [here, there]) => {
  const ENDS = [
    ['commit', commit],
    ['immediate', commit],
    ['deferred', commit],
    ['abort', abort],
  ]

  test.each(ENDS)('$visible/%s/ goes with $where and $near, in any order', (when, end) => {
    const places = { kitchen: {}, garden: {} }
    const site = simulated({ ...layout, settings: { site: { places, receivers: {}, devices: {}, rules: {} } } })
    const [large, near] = [`$where/n > 1/$visible/${when}/`, `$visible/${when}/$near/garden/`].map((prefix, n) =>
      watcher(site, there, prefix, `desk ${n}`),
    )
    const office = party(site, 'office', here)
    end(office.publish('$tx/t/$at/garden/job/a', '{"n":1}').publish('$tx/t/$at/kitchen/job/b', '{"n":2}'), 't')
    site.run(500)
    expect([got(large), got(near)]).toEqual([['{"n":2}'], ['{"n":1}']])
  })

  test.each([
    ['', ['kept']],
    ['$visible/immediate/', ['kept', 'dropped', 'open']],
    ['$visible/deferred/', ['kept']],
    ['$visible/abort/', ['dropped']],
  ])('the past of "%s" is %j', (prefix, past) => {
    const site = simulated(layout)
    const office = party(site, 'office', here)
    put(abort(put(commit(put(office, 'a', 'kept'), 'a'), 'b', 'dropped'), 'b'), 'c', 'open')
    const desk = watcher(site.run(500), there, `$past/10/${prefix}`, 'desk')
    site.run(2000)
    expect(got(desk)).toEqual(past)
  })

  test('a message is retained only by its commit', () => {
    const site = simulated(layout)
    const office = party(site, 'office', here)
    let visitors = 0
    const visit = (prefix) => {
      const visitor = watcher(site.run(500), there, prefix, `visitor ${++visitors}`)
      site.run(500)
      return got(visitor)
    }
    site.publish(here, 'job/state', 'old', 1, true)
    office.publish('$tx/t/job/state', 'new', 1, true).publish('$tx/u/job/state', '', 1, true)
    expect([visit(''), visit('$visible/immediate/')]).toEqual([['old'], ['old']])
    abort(commit(office, 't'), 'u')
    expect(['', '$visible/immediate/', '$visible/abort/'].map(visit)).toEqual([['new'], ['new'], []])
  })

  test('one client with a subscription of each kind gets each message once for each', () => {
    const site = simulated(layout)
    const desk = watcher(site, there).subscribe('$visible/immediate/job/#').subscribe('$visible/deferred/job/#')
    commit(put(party(site, 'office', here), 't', 'one'), 't')
    site.run(500)
    expect(desk.arrivals.map(({ topic }) => topic).sort()).toEqual([
      '$visible/deferred/job/one',
      '$visible/immediate/job/one',
      'job/one',
    ])
  })

  test('a held job goes to another member of its group', () => {
    const site = simulated(layout)
    const crew = ['ann', 'bob'].map((id) => party(site, id, there).subscribe('$share/crew/$hold/1s/work'))
    site.publish(here, 'work', 'task').run(500)
    const [first, second] = got(crew[0]).length > 0 ? crew : crew.toReversed()
    site.run(1000)
    second.publish('$me/consume/work', 'task')
    site.run(5000)
    expect([got(first), got(second), answers(second)]).toEqual([['task'], ['task'], []])
  })
})

describe('$hold', () => {
  function held(filter = '$hold/1s/work', layout = { mesh: ['hall', 'yard'] }) {
    const site = simulated(layout)
    return { site, worker: party(site, 'worker', 'hall').subscribe(filter, 2) }
  }

  test("holds at QoS 1, whatever a message's own", () => {
    const { site, worker } = held()
    site.publish('hall', 'work', 'light', 0).publish('hall', 'work', 'heavy', 2).run(1500)
    expect(worker.arrivals.map(({ payload, qos }) => `${payload} ${qos}`)).toEqual([
      'light 1',
      'heavy 1',
      'light 1',
      'heavy 1',
    ])
  })

  test('refuses to consume what is not held, and takes one of two alike', () => {
    const { site, worker } = held()
    site.publish('hall', 'work', 'task').publish('hall', 'work', 'task').run(100)
    worker.publish('$me/consume/work', 'other').publish('$me/consume/work', 'task')
    site.run(1200)
    expect([states(worker), got(worker)]).toEqual([['refused'], ['task', 'task', 'task']])
  })

  test.each([
    ['its worker dies', (_, worker) => worker.drop().connect('hall')],
    ['its worker moves', (_, worker) => worker.connect('yard')],
    ['its worker moves to a child', (_, worker) => worker.connect('cab')],
    ['its gateway restarts', (site, worker) => site.crash('hall').start('hall') && worker.connect('hall')],
    ['its gateway is destroyed', (site, worker) => site.wipe('hall') && worker.connect('yard')],
  ])('a job is kept, and a consumed one is not, when %s', (_, happen) => {
    const { site, worker } = held('$hold/5s/work', { mesh: ['hall', 'yard'], uplinks: { cab: 'yard' } })
    site.publish('yard', 'work', 'done').publish('yard', 'work', 'left').run(100)
    worker.publish('$me/consume/work', 'done')
    site.run(2500)
    worker.arrivals.length = 0
    happen(site, worker)
    site.run(12_000)
    expect([...new Set(got(worker))]).toEqual(['left'])
    worker.publish('$me/consume/work', 'left').arrivals.length = 0
    site.run(12_000)
    expect(worker.arrivals).toEqual([])
  })

  test.each(['yard', 'cab'])(
    'a job that is consumed in a transaction which commits at the %s does not come again',
    (to) => {
      const { site, worker } = held('$hold/5s/work', { mesh: ['hall', 'yard'], uplinks: { cab: 'yard' } })
      site.publish('yard', 'work', 'task').run(100)
      put(worker.publish('$tx/w/$me/consume/work', 'task'), 'w', 'result').connect(to)
      commit(worker, 'w')
      site.run(1000)
      const before = got(worker).length
      site.run(12_000)
      expect([states(worker, 'w'), got(worker).length]).toEqual([['committed'], before])
    },
  )

  test('a worker with a backlog of 1,500 jobs holds 1,024, and gets through them all', () => {
    const { site, worker } = held('$hold/1h/work', { mesh: ['hall'] })
    const jobs = Array.from({ length: 1500 }, (_, n) => `task ${n}`)
    worker.disconnect()
    for (const job of jobs) site.publish('hall', 'work', job)
    worker.connect('hall')
    site.run(5000)
    expect(got(worker)).toHaveLength(1024)
    for (const [n, job] of jobs.entries()) {
      commit(worker.publish(`$tx/w${n}/$me/consume/work`, job), `w${n}`)
      site.timeline.run(100, () => worker.arrivals.at(-1).payload.includes(`"w${n}"`))
    }
    site.run(1000)
    expect([got(worker), states(worker)]).toEqual([jobs, ['committed']])
  })

  test('a job that has to be read from disk goes to the next member of its group', () => {
    const { site, worker } = held('$share/crew/$hold/1s/work', { mesh: ['hall'], settings: { tailBytes: 1 } })
    const other = party(site, 'other', 'hall').subscribe('$share/crew/$hold/1s/work')
    site.publish('hall', 'work', 'task').publish('hall', 'news', 'later').run(3500)
    expect([got(worker), got(other)]).toEqual([
      ['task', 'task'],
      ['task', 'task'],
    ])
  })

  test('a transaction that consumes over 100 jobs aborts', () => {
    const { site, worker } = held('$hold/1h/work', { mesh: ['hall'] })
    for (let n = 0; n < 101; n++) site.publish('hall', 'work', `${n}`)
    site.run(500)
    for (const job of got(worker)) worker.publish('$tx/w/$me/consume/work', job)
    commit(worker, 'w')
    site.run(100)
    expect(states(worker)).toEqual(['aborted'])
  })
})

test('a rule knows of a message only once it is committed', () => {
  const rules = { it: { when: { topic: 'job/#' } } }
  const site = simulated({ mesh: ['hall'], settings: { site: { places: {}, receivers: {}, devices: {}, rules } } })
  const desk = site.run(5000).client('desk').connect('hall').subscribe('waypost/event/#')
  const office = put(abort(put(party(site, 'office', 'hall'), 'u', 'never'), 'u'), 't', 'one')
  site.run(2000)
  expect(got(desk)).toEqual([])
  commit(office, 't')
  site.run(2000)
  expect(got(desk)).toHaveLength(1)
})
