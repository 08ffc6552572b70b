import { describe, expect, test } from 'vitest'
import {
  abort,
  answers,
  begin,
  command,
  commit,
  got,
  outcomes,
  party,
  put,
  reason,
  simulated,
  states,
  triggerOf,
  watcher,
} from './parties.ts'

function office(settings = {}) {
  const site = simulated({ mesh: ['hall'], settings })
  return { site, client: party(site, 'office', 'hall'), desk: watcher(site, 'hall') }
}

const because = expect.stringMatching(/\w+ \w+/)

describe('commands', () => {
  test('begin is answered, and an abort that was asked for has no reason', () => {
    const { site, client } = office()
    abort(put(begin(client, 't'), 't', 'one'), 't')
    site.run(100)
    expect(answers(client)).toEqual([
      { id: 't', state: 'open' },
      { id: 't', state: 'aborted' },
    ])
  })

  test.each([
    'commit',
    '',
    'null',
    '[]',
    '{"id":"t"}',
    '{"do":"commit"}',
    '{"id":"t","do":"finish"}',
    '{"id":"","do":"commit"}',
    '{"id":"t","do":"commit","count":"2"}',
    '{"id":"t","do":"commit","count":-1}',
    `{"id":"${'t'.repeat(65)}","do":"begin"}`,
  ])('%j is refused with a reason, and ends nothing', (text) => {
    const { site, client, desk } = office()
    put(client, 't', 'one').publish('$me/tx', text)
    site.run(100)
    expect(answers(client)).toMatchObject([{ state: 'refused', reason: because }])
    commit(client, 't')
    site.run(100)
    expect(got(desk)).toEqual(['one'])
  })

  test.each([
    { timeout: '10ms' },
    { timeout: '25h' },
    { timeOut: '5s' },
    { awaitDelivery: 'van' },
    { if: 'committed' },
  ])('a begin with %j aborts, so that its messages do not commit without the options', (options) => {
    const { site, client, desk } = office()
    commit(put(begin(client, 't', options), 't', 'one'), 't')
    site.run(100)
    expect([states(client, 't'), reason(client, 't'), got(desk)]).toEqual([['aborted'], because, []])
  })

  test('a commit of what never began is not called committed', () => {
    const { site, client } = office()
    commit(client, 't')
    site.run(100)
    expect(answers(client)).toEqual([{ id: 't', state: 'aborted', reason: because }])
  })

  test('a repeated commit publishes nothing more, also after a restart, and a late abort is told why not', () => {
    const { site, client, desk } = office()
    commit(commit(put(client, 't', 'one'), 't'), 't')
    site.run(2000).crash('hall').start('hall')
    desk.connect('hall')
    client.connect('hall').arrivals.length = 0
    abort(commit(client, 't'), 't')
    site.run(100)
    expect([got(desk), states(client, 't'), reason(client, 't')]).toEqual([['one'], ['committed'], because])
  })

  test.each([
    [1, 'committed', ['one', 'two']],
    [2, 'committed', ['one', 'two']],
    [3, 'aborted', []],
  ])('with a count of %i, two messages are %s', (count, outcome, published) => {
    const { site, client, desk } = office()
    commit(put(client, 't', 'one', 'two'), 't', count)
    site.run(4000)
    expect([outcomes(client, 't'), got(desk)]).toEqual([[outcome], published])
  })

  test.each([
    ['abort', abort],
    ['begin', begin],
  ])('an id that timed out stays aborted until %s', (_, free) => {
    const { site, client, desk } = office()
    put(client, 't', 'one')
    site.run(59_000)
    expect(answers(client)).toEqual([])
    site.run(2000)
    commit(put(client, 't', 'two'), 't')
    site.run(100)
    expect([states(client, 't'), reason(client, 't'), got(desk)]).toEqual([['aborted'], because, []])
    commit(put(free(client, 't'), 't', 'three'), 't')
    site.run(100)
    expect(got(desk)).toEqual(['three'])
  })

  test('an id that has committed can be used again, and two clients can use one id', () => {
    const { site, client, desk } = office()
    const other = put(party(site, 'other', 'hall'), 't', 'never')
    commit(put(commit(put(client, 't', 'one'), 't'), 't', 'two'), 't')
    abort(other, 't')
    site.run(100)
    expect(got(desk)).toEqual(['one', 'two'])
  })

  test.each([1, 2])('a whole transaction that is sent again at QoS %i is published once', (qos) => {
    for (let cutMs = 0; cutMs < 20; cutMs += 2) {
      const { site, client, desk } = office()
      site.waits = false
      begin(client, 't').publish('$tx/t/job/one', 'one', qos).publish('$tx/t/job/two', 'two', qos)
      commit(client, 't', 2)
      site.run(cutMs)
      client.drop().connect('hall')
      site.run(1000)
      expect([outcomes(client, 't'), [...new Set(got(desk))]]).toEqual([['committed'], ['one', 'two']])
      if (qos === 2) expect(got(desk)).toHaveLength(2)
    }
  })

  test('an outcome passes a backlog, and comes on each connection until it is acknowledged', () => {
    const { site, client } = office()
    client.subscribe('news').disconnect()
    for (let n = 0; n < 50; n++) site.publish('hall', 'news', `${n}`)
    client.acknowledgesByHand = true
    commit(put(client.connect('hall'), 't', 'one'), 't')
    site.run(100)
    client.acknowledge()
    expect(states(client, 't')).toEqual(['committed'])
    expect(got(client).length).toBeLessThan(20)
    client.drop().arrivals.length = 0
    client.acknowledgesByHand = false
    client.connect('hall')
    site.run(500)
    expect(states(client, 't')).toEqual(['committed'])
    client.drop().connect('hall')
    site.run(500)
    expect(answers(client)).toHaveLength(1)
  })

  test('QoS 0 is raised to 1, so a subscriber that is away gets it', () => {
    const { site, client, desk } = office()
    desk.disconnect()
    commit(client.publish('$tx/t/job/one', 'one', 0), 't')
    desk.connect('hall')
    site.run(100)
    expect(desk.arrivals).toMatchObject([{ payload: 'one', qos: 1 }])
  })
})

describe('limits', () => {
  test.each([
    ['1,000 messages', 1000, 1, 'committed'],
    ['1,001 messages', 1001, 1, 'aborted'],
    ['1.8 MB', 9, 200_000, 'committed'],
    ['2.2 MB', 11, 200_000, 'aborted'],
  ])('%s', (_, count, size, outcome) => {
    const { site, client, desk } = office()
    for (let n = 0; n < count; n++) client.publish('$tx/t/job/part', 'x'.repeat(size))
    commit(client, 't')
    site.run(5000)
    expect([outcomes(client, 't'), got(desk).length]).toEqual([[outcome], outcome === 'committed' ? count : 0])
  })

  test("a client's 101st undecided transaction aborts, and the others go on", () => {
    const { site, client, desk } = office()
    for (let n = 1; n <= 101; n++) put(client, `t${n}`, `${n}`)
    commit(commit(put(commit(client, 't100'), 't101', 'rest'), 't101'), 't1')
    site.run(100)
    expect([outcomes(client, 't101'), got(desk)]).toEqual([['aborted'], ['100', '1']])
  })

  test.each([
    '$me/location',
    '$me/tx',
    'waypost/sighting/hall',
    'waypost/reading/fridge',
    '$tx/u/job/one',
    '$where/a/job',
  ])('a message on %s aborts it', (topic) => {
    const { site, client, desk } = office()
    commit(put(put(client, 't', 'one').publish(`$tx/t/${topic}`, '{}'), 't', 'two'), 't')
    site.run(100)
    expect([states(client, 't'), reason(client, 't'), got(desk)]).toEqual([['aborted'], because, []])
  })

  test.each([
    ['a clean start', {}, (client) => client.connect('hall', { cleanStart: true })],
    ['the end of a session with its connection', { expiryMs: 0 }, (client) => client.disconnect()],
    ['the expiry of a session', { expiryMs: 1000 }, (client) => client.disconnect()],
  ])('%s aborts what has not asked to commit', (_, options, end) => {
    const { site, desk } = office()
    const [bin, van] = [watcher(site, 'hall', '$visible/abort/'), watcher(site, 'hall', '$visible/deferred/', 'van')]
    van.acknowledgesByHand = true
    const client = put(party(site, 'leaver', 'hall', options), 'open', 'dropped')
    end(commit(put(begin(client, 'asked', { awaitDelivery: ['van'] }), 'asked', 'kept'), 'asked'))
    site.run(3000)
    van.acknowledge()
    site.run(500)
    expect([got(bin), got(desk)]).toEqual([['dropped'], ['kept']])
  })
})

describe('rights', () => {
  function withUser(user) {
    const { site, client, desk } = office()
    const setUser = (fields) =>
      site.gateway('hall').core.registry.set('users', 'ann', { incarnation: 'first', ...fields })
    setUser(user)
    return { site, client, desk, setUser, ann: party(site.run(100), 'ann', 'hall', { user: 'ann' }) }
  }

  test('a message that the user may not publish aborts the rest, and no subscriber sees it', () => {
    const { site, ann, desk } = withUser({ role: 'handset', write: ['job/one'] })
    const others = ['immediate', 'abort'].map((when) => watcher(site, 'hall', `$visible/${when}/`))
    commit(put(ann, 't', 'one', 'two'), 't')
    site.run(100)
    expect([states(ann, 't'), got(desk), ...others.map(got)]).toEqual([['aborted'], [], ['one'], ['one']])
  })

  test('are checked again at the commit', () => {
    const { site, ann, desk, setUser } = withUser({ role: 'handset' })
    put(ann, 't', 'one', 'two')
    setUser({ role: 'handset', write: ['job/one'] })
    commit(ann.connect('hall', { user: 'ann' }), 't')
    site.run(100)
    expect([states(ann, 't'), got(desk)]).toEqual([['aborted'], []])
  })

  test.each([
    ['immediate', commit],
    ['deferred', commit],
    ['abort', abort],
  ])('%s shows only what the user may read', (when, end) => {
    const { site, client, ann } = withUser({ role: 'handset', read: ['job/one'] })
    ann.subscribe(`$visible/${when}/job/one`).subscribe(`$visible/${when}/#`).subscribe('#')
    end(put(client, 't', 'one', 'secret'), 't')
    site.run(100)
    expect([...new Set(got(ann))]).toEqual(['one'])
  })

  test.each([
    ['handset', [], 'committed'],
    ['handset', ['ann'], 'aborted'],
    ['service', [], 'aborted'],
  ])("a %s's vital reaction aborts, with %j awaited: the trigger is %s", (role, awaitReaction, outcome) => {
    const { site, client, ann } = withUser({ role })
    ann.subscribe('$visible/immediate/job/#')
    put(begin(client, 't', awaitReaction.length > 0 ? { awaitReaction } : {}), 't', 'order')
    site.run(100)
    abort(begin(ann, 'r', { trigger: triggerOf(ann, 'order'), vital: true }), 'r')
    site.run(100)
    commit(client, 't')
    site.run(100)
    expect(outcomes(client, 't')).toEqual([outcome])
  })

  test('a reaction to a trigger that nobody made does not commit', () => {
    const { site, client, desk } = office()
    command(client, { id: 'r', do: 'begin', trigger: 'made up', if: 'committed', timeout: '2s' })
    commit(put(client, 'r', 'reply'), 'r')
    site.run(5000)
    expect([outcomes(client, 'r'), got(desk)]).toEqual([['aborted'], []])
  })
})

describe('under load and misuse', () => {
  test('a begin after the first message aborts, and the rest cannot commit alone', () => {
    const site = simulated({ mesh: ['hall'] })
    const [office, van] = [party(site, 'office', 'hall'), watcher(site, 'hall')]
    commit(put(begin(put(office, 't', 'one'), 't', { timeout: '1h' }), 't', 'two'), 't')
    site.settle()
    expect([states(office, 't'), reason(office, 't'), got(van)]).toEqual([
      ['aborted'],
      'begin must come first, and once',
      [],
    ])
  })

  test('those that have asked to commit do not count as open, and a forgotten one is not called aborted', () => {
    const site = simulated({ mesh: ['hall'] })
    const [office, van] = [party(site, 'office', 'hall'), watcher(site, 'hall')]
    const { core } = site.gateways.get('hall')
    const send = (topic, text) =>
      core.transactions.take(core.sessions.get('office'), { topic, payload: Buffer.from(text), qos: 0 }, 0, () => {})
    for (let id = 0; id < 1100; id++) {
      send(`$tx/${id}/job/x`, `${id}`)
      send('$me/tx', `{"id": "${id}", "do": "commit"}`)
    }
    site.settle()
    expect(got(van)).toHaveLength(1100)
    commit(office, '0')
    site.settle()
    expect(states(office, '0')).toEqual(['committed', 'unknown'])
  })

  test('of workers at two gateways that do the same job at once, one commits', () => {
    const site = simulated({ mesh: ['hall', 'yard', 'shed'] })
    const workers = ['hall', 'yard'].map((at) => party(site, at, at).subscribe('$share/g/$hold/30s/todo'))
    const van = watcher(site, 'shed')
    for (let job = 0; job < 6; job++) {
      site.publish('shed', 'todo', `${job}`).settle()
      for (const worker of workers) put(worker, `${job}`, `done-${job}`)
      for (const { id } of workers) {
        const { core } = site.gateways.get(id)
        const send = (topic, text) =>
          core.transactions.take(core.sessions.get(id), { topic, payload: Buffer.from(text), qos: 0 }, 0, () => {})
        send(`$tx/${job}/$me/consume/todo`, `${job}`)
        send('$me/tx', `{"id": "${job}", "do": "commit"}`)
      }
      site.settle()
      expect(workers.flatMap((worker) => states(worker, `${job}`)).sort()).toEqual(['aborted', 'committed'])
    }
    expect(got(van)).toEqual([0, 1, 2, 3, 4, 5].map((job) => `done-${job}`))
  })
})
