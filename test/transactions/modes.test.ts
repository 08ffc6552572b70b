import { describe, expect, test } from 'vitest'
import {
  abort,
  begin,
  commit,
  got,
  LAYOUTS,
  outcomes,
  party,
  put,
  reason,
  simulated,
  triggerOf,
  watcher,
} from './parties.ts'

describe.each(LAYOUTS)('%s', (_, layout, [here, there, elsewhere]) => {
  /** The van has seen the first message of the office's open transaction `t`. */
  function triggered(options = {}) {
    const site = simulated(layout)
    const office = party(site, 'office', here)
    const van = party(site, 'van', there).subscribe('$visible/immediate/job/order')
    const desk = watcher(site, elsewhere)
    put(begin(office, 't', options), 't', 'order')
    site.run(500)
    const react = (coupling) => put(begin(van, 'r', { trigger: triggerOf(van, 'order'), ...coupling }), 'r', 'reply')
    const ended = () => site.run(2000) && [...outcomes(office, 't'), ...outcomes(van, 'r')]
    return { site, office, van, desk, react, ended }
  }

  describe('visibility', () => {
    const both = ['one', 'two']
    test.each([
      ['', [], both, []],
      ['$visible/commit/', [], both, []],
      ['$visible/immediate/', both, both, both],
      ['$visible/deferred/', [], both, []],
      ['$visible/abort/', [], [], both],
    ])('"%s" sees %j while open, %j of a commit and %j of an abort', (prefix, open, committed, aborted) => {
      const site = simulated(layout)
      const [office, desk] = [party(site, 'office', here), watcher(site, there, prefix)]
      for (const [id, end, expected] of [
        ['kept', commit, committed],
        ['dropped', abort, aborted],
      ]) {
        desk.arrivals.length = 0
        put(office, id, 'one', 'two')
        site.run(500)
        expect(got(desk)).toEqual(open)
        end(office, id)
        site.run(500)
        expect(desk.arrivals.map(({ topic }) => topic)).toEqual(expected.map((each) => `${prefix}job/${each}`))
      }
      desk.arrivals.length = 0
      site.publish(here, 'job/plain', 'plain').run(500)
      expect(got(desk)).toEqual(prefix === '$visible/abort/' ? [] : ['plain'])
    })

    test('deferred comes when the commit is asked for, before an outcome that may be an abort', () => {
      const site = simulated(layout)
      const [office, early] = [party(site, 'office', here), watcher(site, there, '$visible/deferred/')]
      commit(put(begin(office, 't', { timeout: '2s', awaitReaction: ['nobody'] }), 't', 'one'), 't')
      site.run(500)
      expect([got(early), outcomes(office, 't')]).toEqual([['one'], []])
      site.run(3000)
      expect([got(early), outcomes(office, 't')]).toEqual([['one'], ['aborted']])
    })
  })

  describe('context', () => {
    test('none: a plain reaction stands though its trigger aborts', () => {
      const { office, van, desk, ended } = triggered()
      van.publish('job/reply', 'reply')
      abort(office, 't')
      expect([ended(), got(desk)]).toEqual([['aborted'], ['reply']])
    })

    test('separate: a reaction commits while its trigger is open, and outlives its abort', () => {
      const { office, desk, react, ended } = triggered()
      commit(react({}), 'r')
      expect([ended(), got(desk)]).toEqual([['committed'], ['reply']])
      abort(office, 't')
      expect([ended(), got(desk)]).toEqual([['aborted', 'committed'], ['reply']])
    })

    test.each([
      ['both commit', commit, commit, 'committed', ['order', 'reply']],
      ['the trigger aborts', abort, commit, 'aborted', []],
      ['the reaction aborts', commit, abort, 'aborted', []],
    ])('shared: %s', (_, endTrigger, endReaction, outcome, published) => {
      const { site, office, desk, react, ended } = triggered()
      const van = react({ shared: true })
      site.run(500)
      endReaction(van, 'r')
      site.run(500)
      expect(got(desk)).toEqual([])
      endTrigger(office, 't')
      expect([ended(), got(desk).sort()]).toEqual([[outcome, outcome], published])
    })

    test('shared: a reaction that begins after the outcome aborts', () => {
      const { site, office, desk, react, ended } = triggered()
      commit(office, 't')
      site.run(500)
      commit(react({ shared: true }), 'r')
      expect([ended(), got(desk)]).toEqual([['committed', 'aborted'], ['order']])
    })
  })

  describe('forward dependency', () => {
    const cases = [
      ['committed', 'committed', 'committed', ['order', 'reply']],
      ['committed', 'aborted', 'aborted', []],
      ['aborted', 'aborted', 'committed', ['reply']],
      ['aborted', 'committed', 'aborted', ['order']],
    ]
    const ends = { committed: commit, aborted: abort }

    test.each(cases)(
      'a reaction if %s waits, and once its trigger has %s it is %s',
      (needs, trigger, own, published) => {
        const { office, desk, react, ended } = triggered()
        commit(react({ if: needs }), 'r')
        expect([ended(), got(desk)]).toEqual([[], []])
        ends[trigger](office, 't')
        expect([ended(), got(desk).sort()]).toEqual([[trigger, own], published])
      },
    )

    test.each(cases)('a reaction if %s to a trigger that has already %s is %s', (needs, trigger, own) => {
      const { site, office, react, ended } = triggered()
      ends[trigger](office, 't')
      site.run(500)
      commit(react({ if: needs }), 'r')
      expect(ended()).toEqual([trigger, own])
    })

    test.each(['committed', 'aborted'])('a chain of three is %s with its first', (outcome) => {
      const { site, office, react, ended } = triggered()
      const store = party(site, 'store', elsewhere).subscribe('$visible/deferred/job/reply')
      commit(react({ if: 'committed' }), 'r')
      site.run(500)
      commit(put(begin(store, 's', { trigger: triggerOf(store, 'reply'), if: 'committed' }), 's', 'stock'), 's')
      expect([ended(), outcomes(store, 's')]).toEqual([[], []])
      ends[outcome](office, 't')
      expect([...ended(), ...outcomes(store, 's')]).toEqual([outcome, outcome, outcome])
    })
  })

  describe('backward dependency', () => {
    test.each([
      ['committed', commit, ['order', 'reply']],
      ['aborted', abort, []],
    ])('vital: the trigger waits for the awaited reaction, and is %s with it', (outcome, end, published) => {
      const { office, desk, react, ended } = triggered({ awaitReaction: ['van'] })
      commit(office, 't')
      expect(ended()).toEqual([])
      const van = react({ vital: true })
      expect(ended()).toEqual([])
      end(van, 'r')
      expect([ended(), got(desk).sort()]).toEqual([[outcome, outcome], published])
    })

    test('vital: a reaction that nobody awaits counts if it begins in time', () => {
      const { site, office, van, react, ended } = triggered()
      react({ vital: true })
      site.run(500)
      commit(office, 't')
      expect(ended()).toEqual([])
      abort(van, 'r')
      expect(ended()).toEqual(['aborted', 'aborted'])
    })

    test('vital: a reaction that is not vital does not answer for an awaited one', () => {
      const { site, office, react, ended } = triggered({ awaitReaction: ['van'], timeout: '5s' })
      commit(react({}), 'r')
      commit(office, 't')
      site.run(5000)
      expect([ended(), reason(office, 't')]).toEqual([['aborted', 'committed'], expect.any(String)])
    })

    test.each([
      ['committed', (van) => van.acknowledge(), ['order']],
      ['aborted', (van) => van.drop(), []],
    ])('mark-rollback: it is %s by whether its message is acknowledged in time', (outcome, act, published) => {
      const site = simulated(layout)
      const [office, desk] = [party(site, 'office', here), watcher(site, elsewhere)]
      const van = watcher(site, there, '$visible/deferred/', 'van')
      van.acknowledgesByHand = true
      commit(put(begin(office, 't', { awaitDelivery: ['van'], timeout: '3s' }), 't', 'order'), 't')
      site.run(1000)
      expect([got(van), outcomes(office, 't')]).toEqual([['order'], []])
      act(van)
      site.run(4000)
      expect([outcomes(office, 't'), got(desk)]).toEqual([[outcome], published])
    })
  })

  test('production: a plain publish is independent of an open transaction, whose messages enter together', () => {
    const site = simulated(layout)
    const [office, desk] = [party(site, 'office', here), watcher(site, there)]
    put(put(office, 't', 'one'), 'u', 'never').publish('job/plain', 'plain')
    abort(commit(put(office, 't', 'two'), 't'), 'u')
    site.run(500)
    expect(got(desk)).toEqual(['plain', 'one', 'two'])
  })

  describe('consumption', () => {
    function sent(prefix, qos = 1, acknowledgesByHand = false) {
      const site = simulated(layout)
      const worker = Object.assign(party(site, 'worker', there), { acknowledgesByHand })
      worker.subscribe(`${prefix}work`, qos)
      const desk = watcher(site, elsewhere)
      site.publish(here, 'work', 'task').run(200)
      return { site, worker, desk }
    }

    test('on delivery: at QoS 0 a message does not come again after a crash', () => {
      const { site, worker } = sent('', 0, true)
      worker.drop().connect(there)
      site.run(2000)
      expect(got(worker)).toEqual(['task'])
    })

    test('on return: it comes again after a crash, until the handler has returned', () => {
      const { site, worker } = sent('', 1, true)
      worker.drop().connect(there)
      site.run(200)
      worker.acknowledge().drop().connect(there)
      site.run(2000)
      expect(got(worker)).toEqual(['task', 'task'])
    })

    test.each(['work', '$hold/1s/work'])('explicit: it comes each second until it is consumed as %s', (topic) => {
      const { site, worker } = sent('$hold/1s/')
      site.run(2300)
      expect(got(worker)).toEqual(['task', 'task', 'task'])
      worker.publish(`$me/consume/${topic}`, 'task')
      site.run(5000)
      expect(got(worker)).toHaveLength(3)
    })

    test.each([
      ['committed', commit, ['task'], ['result']],
      ['aborted', abort, ['task', 'task'], []],
      ['aborted', () => {}, ['task', 'task'], []],
    ])('atomic: the job and its result go together (%s, %#)', (outcome, end, tasks, results) => {
      const { site, worker, desk } = sent('$hold/2s/')
      end(put(worker.publish('$tx/w/$me/consume/work', 'task'), 'w', 'result'), 'w')
      site.run(3000)
      expect([outcomes(worker, 'w'), got(worker), got(desk)]).toEqual([[outcome], tasks, results])
    })
  })
})
