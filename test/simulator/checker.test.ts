import { expect, test } from 'vitest'
import { check } from '../../simulator/checker.ts'
import { describeExcused, unfounded } from '../../simulator/checker-excuses.ts'
import { matcherFor } from '../../simulator/checker-matching.ts'

const wires = ['ab', 'ac', 'bc'].map((ends) => ({ between: [...ends], kind: 'mesh', delayMs: 5 }))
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
const acknowledge = (payload, gateway = 'a') => ({ type: 'acknowledged', client, gateway, topic, payload })
const take = (gateway, payload, qos = 1) => [deliver(payload, qos), acknowledge(payload, gateway)]
const gapNotice = (cause, count, gateway = 'a') => {
  const notice = { client, gateway, topic: '$me/notices', payload: JSON.stringify({ type: 'gap', cause, count }) }
  return [
    { type: 'deliver', ...notice, qos: 1 },
    { type: 'acknowledged', ...notice },
  ]
}
const logs = [{ level: 'warn', gateway: 'a', atMs: 0, message: 'A gap for client "handset". 1 message was dropped' }]
const smallBuffer = { smallLimits: ['buffers'], bufferMessages: 1, logs }
const wire = (type, ends) => ({ type, between: [...ends] })
const restart = (gateway) => [
  { type: 'crash', gateway },
  { type: 'start', gateway },
]
const clean = { present: false, cleanStart: true }

/** The handset begins at `a`, subscribed to `alarm/#`. */
function verdict(steps, more = {}) {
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
  const { gateway } = history.findLast((each) => each.type === 'connack' && each.client === client)
  const sessions = [{ gateway, client, retired: false }]
  const evidence = { history, logs: [], wires, smallLimits: [], sessions, endMs: atMs, ...more }
  return check(evidence)
}

const kinds = (steps, more) => verdict(steps, more).violations.map(({ kind }) => kind)

/** The excuses of a history that passes. */
function excuses(steps, more) {
  const { violations, excused } = verdict(steps, more)
  expect(violations).toEqual([])
  return excused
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

test('a split repeats the last two seconds before it, and nothing older', () => {
  const repeat = (ageMs) => [publish('1'), take('a', '1'), ageMs, wire('cut', 'ab'), connect('b'), deliver('1')]

  expect(excuses(repeat(1900))).toEqual({ 'repeat: last two seconds': 1 })
  expect(kinds(repeat(2100))).toEqual(['G4 repeated'])
})

test('each side of a partition delivers a message once, however often the client changes sides', () => {
  const cutOff = [wire('cut', 'ab'), wire('cut', 'ac')]
  const both = [cutOff, 5000, publish('1'), take('a', '1'), 9000, connect('b'), take('b', '1')]

  expect(excuses(both)).toEqual({ 'repeat: both sides of a partition': 1 })
  expect(kinds([...both, deliver('1')])).toEqual(['G4 repeated'])
  expect(kinds([...both, connect('b'), deliver('1')])).toEqual(['G4 repeated'])
  expect(kinds([...both, connect('a'), deliver('1')])).toEqual(['G4 repeated'])
  expect(kinds([...both, connect('c'), deliver('1')])).toEqual(['G4 repeated'])
  expect(kinds([...both, connect('c'), connect('a'), deliver('1')])).toEqual(['G4 repeated'])
})

test('a gateway that is still away excuses no repeat of what was delivered after it had the session', () => {
  const away = [{ type: 'crash', gateway: 'a' }, connect('b'), publish('1'), take('b', '1')]

  expect(kinds([...away, connect('c'), deliver('1')])).toEqual(['G4 repeated'])
})

test('a full disk splits no session', () => {
  const repeat = (gateway) => [publish('1'), take('a', '1'), { type: 'disk-full', gateway }, connect('b'), deliver('1')]

  expect(kinds(repeat('a'))).toEqual(['G4 repeated'])
  expect(kinds(repeat('b'))).toEqual(['G4 repeated'])
})

test('a copy that a session left behind an uplink repeats what came since, until the copy is dropped', () => {
  const van = { wires: [wires[1], { between: ['b', 'a'], kind: 'uplink', delayMs: 5 }] }
  const repeat = (stayMs) => [
    ...[connect('b'), publish('1'), take('b', '1'), stayMs],
    ...[wire('cut', 'ab'), connect('a'), deliver('1')],
  ]

  expect(excuses(repeat(10_000), van)).toEqual({ 'repeat: old copy across an uplink': 1 })
  expect(kinds(repeat(80_000), van)).toEqual(['G4 repeated'])
  expect(kinds(repeat(10_000))).toEqual(['G4 repeated'])
})

test('a copy left behind an uplink repeats what was in flight as the session left, and nothing older', () => {
  const van = { wires: [wires[1], { between: ['b', 'a'], kind: 'uplink', delayMs: 5 }] }
  const back = [10_000, wire('cut', 'ab'), connect('c'), deliver('1', 2)]
  const inFlight = [publish('1', 2), deliver('1', 2), connect('b'), acknowledge('1', 'b')]

  expect(excuses([...inFlight, ...back], van)).toEqual({ 'repeat: old copy across an uplink': 1 })
  expect(kinds([publish('1', 2), take('a', '1', 2), connect('b'), ...back], van)).toEqual(['G4 QoS 2 doubled'])
})

test('a session that is begun for want of the old one may repeat what that had, until they have been merged', () => {
  const apart = [publish('1'), take('a', '1'), 5000, wire('cut', 'ab'), wire('cut', 'bc')]
  const anew = [connect('b', { present: false }), subscribe('alarm/+'), wire('heal', 'ab'), wire('heal', 'bc')]

  expect(excuses([...apart, ...anew, take('b', '1')])).toHaveProperty(['repeat: new session, origin out of reach'], 1)
  expect(kinds([...apart, ...anew, 10_000, take('b', '1')])).toEqual(['G4 repeated'])
})

test('a subscription that a merge brings back may repeat a message once', () => {
  const split = [wire('cut', 'ab'), connect('b'), publish('1'), take('b', '1')]
  const merge = [wire('heal', 'ab'), take('b', '1')]

  expect(kinds([...split, ...merge])).toEqual(['G4 repeated'])
  expect(excuses([...split, unsubscribe('alarm/#'), ...merge])).toHaveProperty(['repeat: ending out of reach'], 1)
  expect(kinds([...split, unsubscribe('alarm/#'), ...merge, deliver('1')])).toEqual(['G4 repeated'])
})

test('QoS 2 that its publisher sends again enters twice only after a split, or a power cut on a hung disk', () => {
  const sensor = { client: 'sensor', gateway: 'c' }
  const again = [
    { type: 'closed', ...sensor, by: 'client' },
    { type: 'connect', ...sensor, cleanStart: false, persistent: false },
    { type: 'connack', ...sensor, present: false },
  ]
  const twice = (...faults) => [publish('1', 2)[0], ...faults, again, publish('1', 2), deliver('1', 2), deliver('1', 2)]
  const hung = { type: 'disk-hung', gateway: 'c' }

  expect(kinds(twice())).toEqual(['G4 QoS 2 doubled'])
  expect(kinds(twice(restart('c')))).toEqual(['G4 QoS 2 doubled'])
  expect(kinds(twice(hung))).toEqual(['G4 QoS 2 doubled'])
  expect(excuses(twice(hung, restart('c')))).toEqual({ 'repeat: last two seconds': 1 })
})

test('a split excuses disorder only for a subscription that one version cannot have had', () => {
  const swapped = [publish('1'), publish('2'), connect('b'), deliver('2'), deliver('1')]
  const anew = [unsubscribe('alarm/#'), 3000, wire('cut', 'ab'), subscribe('#')]

  expect(kinds(swapped)).toEqual(['G3 out of order'])
  expect(kinds([wire('cut', 'bc'), ...swapped])).toEqual(['G3 out of order'])
  expect(kinds([wire('cut', 'ab'), ...swapped])).toEqual(['G3 out of order'])
  expect(excuses([...anew, ...swapped])).toEqual({ 'disorder: subscription out of reach': 1 })
})

test('a message that was sent twice still comes before one that was published after its acknowledgement', () => {
  expect(kinds([publish('1')[0], publish('1'), publish('2'), deliver('2'), deliver('1')])).toEqual(['G3 out of order'])
  expect(kinds([publish('1')[0], publish('2'), publish('1'), deliver('2'), deliver('1')])).toEqual([])
})

test('only QoS 0 may pass what a failing disk has refused', () => {
  const [send, answer] = publish('1')
  const passed = (qos) => [send, publish('2', qos), deliver('2', qos), answer, deliver('1')]
  const full = { type: 'disk-full', gateway: 'c' }

  expect(excuses([full, ...passed(0)])).toEqual({ 'disorder: QoS 0 passed a failing disk': 1 })
  expect(kinds([full, ...passed(1)])).toEqual(['G3 out of order'])
  expect(kinds(passed(0))).toEqual(['G3 out of order'])
})

test('a connected client does not wait for a gateway that it can reach', () => {
  const late = [publish('1'), 10_000, deliver('1')]

  expect(kinds([wire('cut', 'ab'), ...late])).toEqual(['G5 held up'])
  expect(kinds([{ type: 'crash', gateway: 'a' }, connect('b'), ...late])).toEqual(['G5 held up'])
  expect(kinds([wire('cut', 'ac'), wire('cut', 'ab'), ...late])).toEqual([])
})

test('a broken link excuses a wait only until it is noticed and relayed, and again when its relay fails', () => {
  const after = (waitMs) => [publish('1'), waitMs, deliver('1')]

  expect(kinds([wire('cut', 'ac'), ...after(5900)])).toEqual([])
  expect(kinds([wire('cut', 'ac'), ...after(6100)])).toEqual(['G5 held up'])
  expect(kinds([wire('one-way', 'ac'), ...after(8200)])).toEqual([])
  expect(kinds([wire('one-way', 'ac'), ...after(8400)])).toEqual(['G5 held up'])
  expect(kinds([wire('stall', 'ac'), 9000, ...after(4100)])).toEqual(['G5 held up'])
  expect(kinds([wire('stall', 'ac'), 9000, { type: 'crash', gateway: 'b' }, ...after(60_000)])).toEqual([])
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

const threeWithTwoDropped = [publish('1'), publish('2'), publish('3'), deliver('3')]

test('a gap needs a small limit, a notice that comes after it and a log line', () => {
  const dropped = [...threeWithTwoDropped, gapNotice('messages', 2)]

  expect(excuses(dropped, smallBuffer)).toEqual({ 'loss: counted in a gap notice': 2 })
  expect(kinds(dropped, { ...smallBuffer, logs: [] })).toEqual(['G6 gap not logged'])
  expect(kinds([...dropped, publish('4')], smallBuffer)).toEqual(['G6 silent loss'])
  expect(kinds(dropped, { ...smallBuffer, bufferMessages: 3 })).toContain('G6 silent loss')
  expect(kinds(dropped, { smallLimits: ['tail'], logs })).toEqual(['G2 lost', 'G2 lost', 'G6 false gap'])
})

test('the counts of the notices are the number of messages lost, no less and no more', () => {
  const told = (...counts) =>
    kinds([...threeWithTwoDropped, ...counts.map((n) => gapNotice('messages', n))], smallBuffer)

  expect(told(1)).toEqual(['G6 silent loss'])
  expect(told(1, 1)).toEqual([])
  expect(told(3)).toEqual(['G6 false gap'])
  expect(told(2, 1)).toEqual(['G6 false gap'])
})

test('a notice that is sent again counts once', () => {
  const twice = (count) => [gapNotice('messages', count)[0], connect('a'), gapNotice('messages', count)]

  expect(kinds([...threeWithTwoDropped, ...twice(2)], smallBuffer)).toEqual([])
  expect(kinds([...threeWithTwoDropped, ...twice(1)], smallBuffer)).toEqual(['G6 silent loss'])
})

test('a notice without a count excuses only what had to be fetched', () => {
  const history = { smallLimits: ['history'], logs }
  const outage = (ends) => [wire('cut', ends), publish('1'), wire('heal', ends), 5000]
  const missing = gapNotice('missing')

  expect(excuses([...outage('ac'), missing], history)).toEqual({ 'loss: limit passed while out of reach': 1 })
  expect(kinds([...outage('ac'), publish('2'), missing], history)).toEqual(['G6 silent loss'])
  expect(kinds([...outage('bc'), missing], history)).toEqual(['G6 silent loss', 'G6 false gap'])
  expect(kinds([...outage('ac'), gapNotice('moves')], history)).toEqual(['G6 silent loss', 'G6 false gap'])
  expect(kinds([...threeWithTwoDropped, connect('b'), missing], smallBuffer)).toEqual([])
  expect(kinds([...threeWithTwoDropped, missing], smallBuffer)).toContain('G6 silent loss')
})

test.each(['tail', 'history', 'buffers'])('a small %s is no reason for a notice when nothing is missing', (limit) => {
  const more = { smallLimits: [limit], bufferMessages: limit === 'buffers' ? 1 : undefined, logs }
  const whole = [publish('1'), publish('2'), deliver('1'), deliver('2')]

  for (const notice of [gapNotice('missing'), gapNotice('missing', 1), gapNotice('messages', 1)]) {
    expect(kinds([...whole, notice], more)).toEqual(['G6 false gap'])
  }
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
  expect(kinds([connect('c').slice(0, 2), 7, connect('b'), ...evicted])).toEqual(['G2 evicted'])
  expect(excuses([connect('c').slice(0, 2), connect('b'), ...evicted])).toEqual({ 'eviction: connections raced': 1 })
  expect(kinds([restart('a'), ...evicted])).toEqual([])
})

test('a subscription may get an earlier message only while that is on its way to its gateway', () => {
  const after = (waitMs) => [unsubscribe('alarm/#'), publish('1'), waitMs, subscribe('alarm/+'), take('a', '1')]

  expect(excuses(after(3))).toEqual({ 'unwanted: in transit': 1 })
  expect(kinds(after(6))).toEqual(['unwanted'])
})

test('a failing disk alone is no ground for an excuse that blames a link or a gateway', () => {
  const excused = { 'eviction: two versions met': 1, 'repeat: not acknowledged': 1 }

  expect(unfounded(excused, [{ type: 'disk-hung', gateway: 'a' }])).toEqual(['eviction: two versions met'])
  expect(unfounded(excused, [wire('cut', 'ab')])).toEqual([])
})

test('a gateway that is cut off still answers its clients', () => {
  const alone = [wire('cut', 'ab'), wire('cut', 'ac'), wire('cut', 'bc')]

  expect(kinds([...alone, publish('1')[0], 5000])).toEqual(['G5 unanswered'])
  expect(kinds([...alone, subscribe('#')[0], 5000])).toEqual(['G5 unanswered'])
  expect(kinds([{ type: 'disk-full', gateway: 'c' }, publish('1')[0], 5000])).toEqual([])
})

test('a subscription is forfeit only if its gateway dies before its full disk has room', () => {
  const disk = (type) => ({ type, gateway: 'a' })
  const van = { wires: [{ between: ['a', 'c'], kind: 'uplink', delayMs: 5 }] }
  const loss = (...steps) => kinds([unsubscribe('alarm/#'), ...steps, publish('1')], van)

  expect(loss(disk('disk-full'), subscribe('#'), restart('a'))).toEqual([])
  expect(loss(disk('disk-full'), subscribe('#'))).toEqual(['G2 lost'])
  expect(loss(subscribe('#'), disk('disk-full'), restart('a'))).toEqual(['G2 lost'])
  expect(loss(disk('disk-full'), subscribe('#'), disk('disk-freed'), 3000, restart('a'))).toEqual(['G2 lost'])
})

test('a session may be absent only if it never reached a disk, however young it is', () => {
  const absent = (...steps) => kinds([connect('a', clean), ...steps, connect('b', { present: false })])
  const full = { type: 'disk-full', gateway: 'a' }
  const reborn = [restart('a'), connect('a', { present: false })]

  expect(absent()).toEqual(['G2 session absent'])
  expect(absent(subscribe('#'))).toEqual(['G2 session absent'])
  expect(kinds([full, connect('a', clean), ...reborn], { wires: [] })).toEqual([])
  expect(kinds([full, connect('a'), ...reborn], { wires: [] })).toEqual(['G2 session absent'])
})

test('a waiting QoS 0 message that a small tail takes may be reported as a gap', () => {
  const missing = gapNotice('missing', 1)

  expect(kinds([publish('1', 0), restart('a'), missing], { logs })).toEqual(['G6 false gap'])
  expect(kinds([publish('1', 0), missing], { smallLimits: ['tail'], logs })).toEqual([])
  expect(kinds([publish('1', 0), gapNotice('missing', 2)], { smallLimits: ['tail'], logs })).toEqual(['G6 false gap'])
  expect(kinds([publish('1', 0), missing], { logs })).toEqual(['G6 false gap'])
  expect(kinds([publish('1', 0), deliver('1', 0), missing], { smallLimits: ['tail'], logs })).toEqual(['G6 false gap'])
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
  expect(again(wire('cut', 'ac'), connect('b', clean))).toEqual(['unwanted', 'G4 QoS 2 doubled'])
  expect(again(wire('cut', 'bc'), connect('b'))).toEqual(['G4 QoS 2 doubled'])
})

test('a crash may repeat each entry of a message that its publisher sent twice, and no more', () => {
  const twice = [deliver('1'), acknowledge('1'), deliver('1'), acknowledge('1')]
  const steps = [publish('1')[0], publish('1'), twice, restart('a'), connect('a'), twice]

  expect(kinds(steps)).toEqual([])
  expect(kinds([...steps, deliver('1')])).toEqual(['G4 repeated'])
})

test('an UNSUBSCRIBE is undone only by a split that began before a copy could have it', () => {
  const undone = (ageMs) => [unsubscribe('alarm/#'), ageMs, wire('cut', 'ab'), connect('b'), publish('1'), deliver('1')]

  expect(excuses(undone(100))).toEqual({ 'unwanted: ending out of reach': 1 })
  expect(kinds(undone(3000))).toEqual(['unwanted'])
})

test('no fault excuses a slow CONNACK', () => {
  const slow = connect('b', { waitMs: 1200 })

  expect(kinds([{ type: 'disk-hung', gateway: 'b' }, slow])).toEqual(['G2 slow CONNACK'])
  expect(kinds([{ type: 'disk-full', gateway: 'b' }, slow])).toEqual(['G2 slow CONNACK'])
  expect(kinds([restart('b'), slow])).toEqual(['G2 slow CONNACK'])
})

test('a death on a failing disk excuses a lost session only if no member was in reach', () => {
  const lost = (...faults) => [
    { type: 'disk-full', gateway: 'a' },
    ...faults,
    connect('a', clean),
    restart('a'),
    5000,
    connect('a', { present: false }),
  ]

  expect(kinds(lost())).toEqual(['G2 session absent'])
  expect(kinds(lost(wire('cut', 'ab')))).toEqual(['G2 session absent'])
  expect(excuses(lost(wire('cut', 'ab'), wire('cut', 'ac')))).toEqual({ 'unsaved: died with no member in reach': 1 })
})

test('excuses are printed under their grounds', () => {
  expect(describeExcused({ 'unsaved: died with no member in reach': 2, 'repeat: not acknowledged': 31 })).toEqual([
    'Excused, term:',
    '      31 repeat: not acknowledged',
    'Excused, out of reach:',
    '       2 unsaved: died with no member in reach',
  ])
})
