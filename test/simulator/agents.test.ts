import { expect, test } from 'vitest'
import { Random } from '../../simulator/random.ts'
import { simulate } from '../../simulator/simulation.ts'
import { cancel, publish, read, request, subscribe } from '../agents/acl.ts'
import { site } from './roaming-site.ts'

const mesh = ['hall', 'lounge', 'stairs']

function agentAt(home, gateway, id = 'agent', options = {}) {
  const client = home.client(id).connect(gateway, options).subscribe('$me/acl')
  const heard = (conversation) => client.received.map(read).filter((each) => each.id === conversation)
  return {
    client,
    heard,
    say(...messages) {
      for (const message of messages) client.publish('$me/acl', message)
      home.run(200)
      return read(client.received.at(-1))
    },
    events: (conversation) => heard(conversation).flatMap(({ topic, content }) => (topic ? content : [])),
  }
}

test('agree comes before the retained and past events, and each conversation has its own', () => {
  const home = site({ mesh })
  home.publish('stairs', 'door/1', '{"n":1}', 1, true).publish('hall', 'door/2', '{"n":2}').run(1000)
  const agent = agentAt(home, 'hall')
  agent.say(subscribe('a', 'door/#'), subscribe('b', '$past/5/$where/n > 1/door/#'), subscribe('c', 'door/#'))
  home.publish('lounge', 'door/3', '") :x \\').settle()

  expect(agent.heard('a')).toMatchObject([
    { act: 'agree', inReplyTo: 'r-a', receiver: '(set (agent-identifier :name ann))' },
    { act: 'inform', topic: 'door/1', retained: 'true', inReplyTo: 'r-a' },
    { act: 'inform', topic: 'door/3', content: '") :x \\' },
  ])
  expect(agent.heard('b')).toMatchObject([{ act: 'agree' }, { content: '{"n":2}' }])
  expect(agent.events('c')).toEqual(agent.events('a'))
  expect(new Set(agent.client.arrivals.map(({ topic }) => topic))).toEqual(new Set(['$me/acl']))
})

test('nothing follows the answer to cancel, not even what was in flight', () => {
  const home = site({ mesh })
  const agent = agentAt(home, 'hall')
  agent.say(subscribe('a', 'door/#'))
  expect(agent.say(cancel('a', 'bob')).act).toBe('failure')
  agent.client.acknowledgesByHand = true
  home.publish('lounge', 'door/1', 'one').run(500)
  expect(agent.say(cancel('a')).content).toContain('(done ')

  agent.client.acknowledgesByHand = false
  agent.client.drop().connect('stairs')
  home.publish('lounge', 'door/1', 'two').settle()
  expect(agent.events('a')).toEqual(['one'])
})

test('a cancel that leaves parameters out ends the one subscription that fits, and no other', () => {
  const home = site({ mesh: ['hall'] })
  const agent = agentAt(home, 'hall')
  const plain = '(subscribe :language mqtt-filter :content door/#)'
  const tagged = '(subscribe :language mqtt-filter :content door/# :reply-with r1)'
  for (const [begin, end] of [
    [plain, '(cancel)'],
    [plain, `(cancel :content "((action (agent-identifier :name waypost) ${plain}))")`],
    [tagged, `(cancel :reply-with r2 :content "${tagged}")`],
    [subscribe('a', 'door/#'), '(cancel :conversation-id a)'],
    [subscribe('a', 'door/#'), '(cancel :sender (agent-identifier :name ann))'],
    ['(subscribe :conversation-id a :language mqtt-filter :content door/#)', cancel('a')],
  ]) {
    expect(agent.say(begin).act).toBe('agree')
    expect(agent.say(end).content, end).toContain('(done ')
    expect(agent.say(end).act, end).toBe('failure')
  }

  agent.say(subscribe('a', 'door/#'), subscribe('a', 'door/#', 'bob'))
  for (const unclear of ['(cancel)', '(cancel :conversation-id a)', '(cancel :sender ann :content lift/#)'])
    expect(agent.say(unclear).act, unclear).toBe('failure')
  home.publish('hall', 'door/1', 'one').settle()
  expect(agent.events('a')).toEqual(['one', 'one'])
})

test('a request is answered only once its event is on disk', () => {
  const home = simulate({ mesh: ['hall'] })
  const agent = agentAt(home, 'hall')
  const reader = home.client('reader').connect('hall').subscribe('door/#')
  home.fillDisk('hall', true)
  agent.client.publish('$me/acl', publish('p', 'door/1', 'one'))
  expect(agent.heard('p')).toEqual([])
  home.fillDisk('hall', false).settle()
  expect(agent.heard('p')).toMatchObject([{ act: 'inform' }])
  expect(reader.received).toEqual(['one'])
})

test('agents share a group, and consume what is held for them', () => {
  const home = site({ mesh: ['hall'] })
  const agents = ['one', 'two'].map((id) => agentAt(home, 'hall', id))
  for (const [index, agent] of agents.entries()) agent.say(subscribe(`s${index}`, '$share/g/job'))
  home.publish('hall', 'job', '1').publish('hall', 'job', '2').run(500)
  expect([agents[0].events('s0'), agents[1].events('s1')].sort()).toEqual([['1'], ['2']])

  const [agent] = agents
  agent.say(subscribe('h', '$hold/1s/task'))
  home.publish('hall', 'task', 'x').run(1500)
  expect(agent.say(publish('p', '$me/consume/task', 'x')).act).toBe('inform')
  home.run(5000)
  expect(agent.events('h')).toEqual(['x', 'x'])
})

test('event types are found and enforced, and each fault has its own answer', () => {
  const home = site({ mesh: ['hall'] })
  const { registry } = home.gateway('hall').core
  registry.set('types', 'door-event', { topic: 'door/#', schema: { type: 'object', required: ['state'] } })
  registry.set('types', 'pay', { topic: 'pay/+', schema: { type: 'number' } })
  registry.set('users', 'ann', { role: 'service', read: ['door/front'], write: ['door/front'] })
  const agent = agentAt(home, 'hall', 'agent', { user: 'ann' })
  const search = (name) =>
    agent.say(request('s', `(search (df-agent-description :services (set (service-description :name ${name}))))`))
      .content

  expect(search('door-event')).toContain('(property :name topic :value "door/#")')
  expect(search('pay')).toMatch(/\(sequence\)\)\)$/)
  expect(agent.say('(subscribe :conversation-id t :content "((all ?e (door-event ?e)))")').act).toBe('agree')
  for (const [message, act, cause] of [
    [publish('p', 'door/front', '{}'), 'refuse', 'is not of type'],
    [publish('p', 'pay/ann', '1'), 'refuse', 'unauthorised'],
    [publish('p', 'door/\u0001', '1'), 'refuse', 'control character'],
    [publish('p', '$me/acl', '(cancel)'), 'refuse', 'under $me'],
    [request('p', '(register)'), 'refuse', 'unsupported-function'],
    [subscribe('x', 'a/#/b'), 'refuse', 'whole last level'],
    [subscribe('x', '$share/g/$acl/k/a'), 'refuse', "the gateway's own"],
    ['(cfp :conversation-id x)', 'not-understood', 'unsupported-act'],
    ['(subscribe :language kif :content a)', 'not-understood', 'mqtt-filter'],
    ['(subscribe', 'not-understood', 'parenthesis is missing'],
  ])
    expect(agent.say(message)).toMatchObject({ act, content: expect.stringContaining(cause) })

  home.publish('hall', 'door/back', '{"state":1}')
  agent.say(publish('p', 'door/front', '{"state":2}'))
  expect(agent.events('t')).toEqual(['{"state":2}'])
})

test('an agent keeps its conversation on the way to a van and back', () => {
  const home = site({ mesh: ['hall'], uplinks: { van: 'hall' } })
  const agent = agentAt(home, 'hall')
  agent.say(subscribe('a', 'door/#'))
  for (const gateway of ['van', 'hall', 'van']) {
    agent.client.drop()
    home.publish('hall', 'door/1', `for ${gateway}`)
    agent.client.connect(gateway)
    home.settle()
  }
  expect(agent.events('a')).toEqual(['for van', 'for hall', 'for van'])
  expect(agent.say(cancel('a')).act).toBe('inform')
})

test.each([1, 2, 3, 4, 5, 6])('an agent misses nothing while it moves and gateways die, seed %i', (seed) => {
  const random = new Random(seed)
  const home = site({ mesh, seed })
  const agent = agentAt(home, 'hall')
  agent.say(subscribe('a', 'door/#'))
  const sent = Array.from({ length: 8 }, (_, step) => {
    const dead = random.chance(0.5) ? agent.client.at : undefined
    const living = mesh.filter((name) => name !== dead)
    if (dead) home.crash(dead).run(random.between(0, 5000))
    else agent.client.drop()
    home.publish(random.pick(living), 'door/1', `event ${step}`)
    agent.client.connect(random.pick(living))
    if (dead) home.start(dead)
    home.run(8000)
    return `event ${step}`
  })
  home.settle()
  expect([...new Set(agent.events('a'))]).toEqual(sent)
})

test('a conversation can follow a state under $me', () => {
  const home = site({ mesh: ['hall'] })
  const agent = agentAt(home, 'hall')
  agent.say(subscribe('d', '$me/duty'))
  home.settle()
  expect(agent.heard('d')).toMatchObject([{ act: 'agree' }, { topic: '$me/duty' }])
})

test('the answer to a malformed message has what could be read of its conversation', () => {
  const agent = agentAt(site({ mesh: ['hall'] }), 'hall')
  for (const rest of [
    ':sender (agent-identifier) :content x)',
    ':content "x',
    ':content x :content y)',
    ':language)',
    `:sender ${'a'.repeat(3000)})`,
  ])
    expect(agent.say(`(subscribe :conversation-id c7 :reply-with r7 ${rest}`), rest).toMatchObject({
      act: 'not-understood',
      id: 'c7',
      inReplyTo: 'r7',
    })
  expect(agent.say('(subscribe :conversation-id :reply-with r8 :sender bob)')).toMatchObject({
    id: undefined,
    inReplyTo: 'r8',
    receiver: '(set (agent-identifier :name bob))',
  })
})

test('a notice gives a refused filter as the agent wrote it', () => {
  const home = site({ mesh: ['hall'] })
  const client = home.client('agent').connect('hall').subscribe('$me/notices')
  client.publish('$me/acl', subscribe('x', 'a/#/b'))
  home.run(200)
  expect(client.received.map((text) => JSON.parse(text))).toMatchObject([{ type: 'bad-subscription', filter: 'a/#/b' }])
  expect(client.received[0]).not.toContain('$acl')
})
