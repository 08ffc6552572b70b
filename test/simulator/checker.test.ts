import { expect, test } from 'vitest'
import { check } from '../../simulator/checker.ts'
import { matcherFor } from '../../simulator/checker-matching.ts'

const wires = ['ab', 'ac', 'bc'].map((ends) => ({ between: [...ends], kind: 'mesh' }))
const client = 'handset'
const topic = 'alarm/fire'

// Each step is a happening, several that follow at once, or a pause in milliseconds.
const connect = (gateway, { present = true, cleanStart = false, waitMs = 0 } = {}) => [
  { type: 'closed', client, by: 'client' },
  { type: 'connect', client, gateway, cleanStart, persistent: true },
  waitMs,
  { type: 'connack', client, gateway, present },
]
const subscribe = (filter) => [
  { type: 'subscribe', client, filter, qos: 2 },
  { type: 'suback', client, filter },
]
const unsubscribe = (filter) => [
  { type: 'unsubscribe', client, filter },
  { type: 'unsuback', client, filter },
]
const publish = (payload, qos = 1) => [
  { type: 'publish', client: 'sensor', gateway: 'c', topic, payload, qos },
  qos > 0 ? { type: 'puback', client: 'sensor', gateway: 'c', payload } : 0,
]
const deliver = (payload, qos = 1) => ({ type: 'deliver', client, topic, payload, qos })
const acknowledge = (payload) => ({ type: 'acknowledged', client, gateway: 'a', topic, payload })
const gapNotice = { type: 'deliver', client, topic: '$me/notices', payload: '{"type":"gap","cause":"size"}', qos: 1 }
const wire = (type, ends) => ({ type, between: [...ends] })
const restart = (gateway) => [
  { type: 'crash', gateway },
  { type: 'start', gateway },
]
const clean = { present: false, cleanStart: true }

/** The handset begins at `a`, subscribed to `alarm/#`. */
function kinds(steps, more = {}) {
  const sensor = { client: 'sensor', gateway: 'c', cleanStart: true, persistent: false, present: false }
  const opening = [
    { type: 'connect', ...sensor },
    { type: 'connack', ...sensor },
    connect('a', { present: false }).slice(1),
    subscribe('alarm/#'),
    5000,
  ]
  const history = []
  let atMs = 0
  for (const step of [...opening, ...steps].flat()) {
    if (typeof step === 'number') atMs += step
    else history.push({ ...step, atMs: ++atMs })
  }
  const { gateway } = history.findLast(({ type }) => type === 'connack')
  const sessions = [{ gateway, client, retired: false }]
  const evidence = { history, logs: [], wires, smallLimits: [], sessions, endMs: atMs, ...more }
  return check(evidence).violations.map(({ kind }) => kind)
}

test.each([
  ['alarm/#', 'alarm', true],
  ['alarm/+', 'alarm/gas/cellar', false],
  ['+/fire', 'alarm/fire', true],
  ['#', '$me/notices', false],
  ['$where/level > 4/alarm/#', 'alarm/fire', true],
  ['$where/level > 1 and level < 5/alarm/#', 'alarm/fire', false],
])('%s on %s at level 5: %s', (filter, published, expected) => {
  expect(matcherFor(filter).matches(published, '{"level":5}')).toBe(expected)
})

test('a message is owed unless it is QoS 0 or the client has given its subscription up', () => {
  expect(kinds([publish('1')])).toEqual(['G2 lost'])
  expect(kinds([publish('1'), wire('cut', 'ac'), wire('heal', 'ac')])).toEqual(['G2 lost'])
  expect(kinds([publish('1', 0)])).toEqual([])
  expect(kinds([publish('1'), unsubscribe('alarm/#')])).toEqual([])
  expect(kinds([publish('1'), connect('b', clean)])).toEqual([])
})

test('a repeat is excused by a fault between the two gateways at the handover, and by no other', () => {
  const repeat = (...faults) =>
    kinds([publish('1', 2), deliver('1', 2), acknowledge('1'), ...faults, connect('b'), deliver('1', 2)])

  expect(repeat()).toEqual(['G4 QoS 2 doubled'])
  expect(repeat(wire('cut', 'ac'))).toEqual(['G4 QoS 2 doubled'])
  expect(repeat(wire('cut', 'ab'), wire('heal', 'ab'), 5000)).toEqual(['G4 QoS 2 doubled'])
  expect(repeat(wire('cut', 'ab'))).toEqual([])
  expect(repeat({ type: 'crash', gateway: 'a' })).toEqual([])
})

test('a crash excuses repeats only at QoS 1, and only of its last moments', () => {
  const repeat = (qos, pauseMs) =>
    kinds([
      publish('1', qos),
      deliver('1', qos),
      acknowledge('1'),
      pauseMs,
      restart('a'),
      connect('a'),
      deliver('1', qos),
    ])

  expect(repeat(1, 500)).toEqual([])
  expect(repeat(1, 5000)).toEqual(['G4 repeated'])
  expect(repeat(2, 500)).toEqual(['G4 QoS 2 doubled'])
})

test('what was not acknowledged may be sent again on a new connection, but not at QoS 0', () => {
  expect(kinds([publish('1'), deliver('1'), connect('b'), deliver('1')])).toEqual([])
  expect(kinds([publish('1'), deliver('1'), deliver('1')])).toEqual(['G4 repeated'])
  expect(kinds([publish('1', 0), deliver('1', 0), connect('b'), deliver('1', 0)])).toEqual(['G4 repeated'])
})

test('only a late merge excuses disorder', () => {
  const swapped = [publish('1'), publish('2'), connect('b'), deliver('2'), deliver('1')]

  expect(kinds(swapped)).toEqual(['G3 out of order'])
  expect(kinds([wire('cut', 'bc'), ...swapped])).toEqual(['G3 out of order'])
  expect(kinds([wire('cut', 'ab'), ...swapped])).toEqual([])
})

test('a connected client does not wait for a gateway that it can reach', () => {
  const late = [publish('1'), 10_000, deliver('1')]

  expect(kinds([wire('cut', 'ab'), ...late])).toEqual(['G5 held up'])
  expect(kinds([{ type: 'crash', gateway: 'a' }, connect('b'), ...late])).toEqual(['G5 held up'])
  expect(kinds([wire('cut', 'ac'), ...late])).toEqual([])
})

test('nothing arrives for a subscription that has ended or not begun', () => {
  expect(kinds([unsubscribe('alarm/#'), publish('1'), deliver('1')])).toEqual(['unwanted'])
  expect(kinds([publish('1'), connect('b', clean), deliver('1')])).toEqual(['unwanted'])
  expect(kinds([restart('a'), publish('1'), connect('b', clean), deliver('1')])).toEqual(['unwanted'])
  expect(kinds([unsubscribe('alarm/#'), publish('1'), 3000, subscribe('#'), deliver('1')])).toEqual(['unwanted'])
})

test('a clean start spares a version with a connection that it was cut off from', () => {
  expect(kinds([wire('cut', 'ab'), connect('a'), connect('b', clean), publish('1'), deliver('1')])).toEqual([])
})

test('a gap needs a small limit, a notice and a log line', () => {
  const smallLimits = ['buffers']
  const logs = [{ level: 'warn', gateway: 'a', atMs: 0, message: 'A gap for client "handset". 1 message was dropped' }]

  expect(kinds([publish('1'), gapNotice], { smallLimits, logs })).toEqual([])
  expect(kinds([publish('1'), gapNotice], { smallLimits })).toEqual(['G6 gap not logged'])
  expect(kinds([gapNotice, publish('1')], { smallLimits, logs })).toEqual(['G6 silent loss'])
  expect(kinds([gapNotice], { logs })).toEqual(['G6 false gap'])
  expect(kinds([publish('1'), gapNotice], { smallLimits: ['tail'], logs })).toEqual(['G2 lost'])
})

test('a session is found, and within a second', () => {
  expect(kinds([connect('b', { present: false })])).toEqual(['G2 session absent'])
  expect(kinds([wire('cut', 'ab'), connect('b', { present: false })])).toEqual([])
  expect(kinds([wire('cut', 'ab'), connect('b', { waitMs: 1200 })])).toEqual(['G2 slow CONNACK'])
})

test('a settled site has each session once, and has logged no error', () => {
  const sessions = [
    { gateway: 'a', client, retired: false },
    { gateway: 'b', client, retired: true },
  ]
  const logs = [{ level: 'error', gateway: 'a', atMs: 9000, message: 'database or disk is full' }]

  expect(kinds([], { sessions })).toEqual(['unsettled'])
  expect(kinds([], { logs })).toEqual(['error logged'])
  expect(kinds([{ type: 'disk-full', gateway: 'a' }], { logs })).toEqual([])
})

test('a client is disconnected only by a crash or a race of its own connections', () => {
  const evicted = [{ type: 'closed', client, by: 'gateway' }, connect('b').slice(1)]

  expect(kinds(evicted)).toEqual(['G2 evicted'])
  expect(kinds([connect('c'), connect('b'), ...evicted])).toEqual([])
  expect(kinds([restart('a'), ...evicted])).toEqual([])
})

test('a gateway that is cut off still answers its clients', () => {
  const alone = [wire('cut', 'ab'), wire('cut', 'ac'), wire('cut', 'bc')]

  expect(kinds([...alone, publish('1')[0], 5000])).toEqual(['G5 unanswered'])
  expect(kinds([...alone, subscribe('#')[0], 5000])).toEqual(['G5 unanswered'])
  expect(kinds([{ type: 'disk-full', gateway: 'c' }, publish('1')[0], 5000])).toEqual([])
})

test('a subscription is forfeit only if its gateway dies before its full disk has room', () => {
  const disk = (type) => ({ type, gateway: 'a' })
  const loss = (...steps) => kinds([unsubscribe('alarm/#'), ...steps, publish('1')])

  expect(loss(disk('disk-full'), subscribe('#'), restart('a'))).toEqual([])
  expect(loss(disk('disk-full'), subscribe('#'))).toEqual(['G2 lost'])
  expect(loss(subscribe('#'), disk('disk-full'), restart('a'))).toEqual(['G2 lost'])
  expect(loss(disk('disk-full'), subscribe('#'), disk('disk-freed'), 3000, restart('a'))).toEqual(['G2 lost'])
})

test('a session may be absent only if it is moments old with no SUBACK, or never reached a disk', () => {
  const absent = (...steps) => kinds([connect('a', clean), ...steps, connect('b', { present: false })])
  const full = { type: 'disk-full', gateway: 'a' }
  const reborn = [restart('a'), connect('a', { present: false })]

  expect(absent()).toEqual([])
  expect(absent(300)).toEqual(['G2 session absent'])
  expect(absent(subscribe('#'))).toEqual(['G2 session absent'])
  expect(kinds([full, connect('a', clean), ...reborn])).toEqual([])
  expect(kinds([full, connect('a'), ...reborn])).toEqual(['G2 session absent'])
})

test('a crash that takes a waiting QoS 0 message may be reported as a gap', () => {
  const logs = [{ level: 'warn', gateway: 'a', atMs: 0, message: 'A gap for client "handset".' }]
  const missing = { ...gapNotice, payload: '{"type":"gap","cause":"missing"}' }

  expect(kinds([publish('1', 0), restart('a'), missing], { logs })).toEqual([])
  expect(kinds([publish('1', 0), missing], { logs })).toEqual(['G6 false gap'])
  expect(kinds([publish('1', 0), deliver('1', 0), restart('a'), missing], { logs })).toEqual(['G6 false gap'])
})

test('a gateway that has won a session back from a later connection still has it', () => {
  const repeat = (...steps) => kinds([connect('b'), publish('1', 2), deliver('1', 2), ...steps, deliver('1', 2)].flat())
  const later = [5000, wire('cut', 'ac')]

  expect(repeat(...later, connect('c'))).toEqual(['G4 QoS 2 doubled'])
  expect(repeat({ type: 'closed', client, by: 'gateway' }, ...later, connect('c').slice(1))).not.toContain(
    'G4 QoS 2 doubled',
  )
})

test('a new session may get again what the old one had, but only from an origin that it could not reach', () => {
  const again = (...steps) =>
    kinds([publish('1', 2), deliver('1', 2), acknowledge('1'), ...steps, subscribe('#'), deliver('1', 2)])

  expect(again(wire('cut', 'bc'), connect('b', clean))).toEqual([])
  expect(again(wire('cut', 'ac'), connect('b', clean))).toEqual(['G4 QoS 2 doubled'])
  expect(again(wire('cut', 'bc'), connect('b'))).toEqual(['G4 QoS 2 doubled'])
})

test('a crash may repeat each entry of a message that its publisher sent twice, and no more', () => {
  const twice = [deliver('1'), acknowledge('1'), deliver('1'), acknowledge('1')]
  const steps = [publish('1')[0], publish('1'), twice, restart('a'), connect('a'), twice]

  expect(kinds(steps)).toEqual([])
  expect(kinds([...steps, deliver('1')])).toEqual(['G4 repeated'])
})
