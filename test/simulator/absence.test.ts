import { expect, test } from 'vitest'
import { defaultLimits } from '../../gateway/broker/limits.ts'
import { simulate } from '../../simulator/simulation.ts'

const settings = { limits: { ...defaultLimits, absenceMs: 60_000 } }

test('an abandoned session ends at every member, with a word in the log', () => {
  const home = simulate({ mesh: ['hall', 'lounge'], settings })
  const handset = home.client('handset').connect('hall').subscribe('alarm/#').disconnect()
  home.run(59_000)
  expect(handset.connect('hall').sessionPresent).toBe(true)
  expect(home.gateway('lounge').disk.recordKinds()).toContain('copy')

  handset.disconnect()
  home.run(61_000)
  expect(home.logs.map(({ message }) => message)).toContainEqual(expect.stringMatching(/"handset".*limits\.absence/))
  expect(home.run(2000).gateway('lounge').disk.recordKinds()).not.toContain('copy')
  expect(handset.connect('lounge').sessionPresent).toBe(false)
})

test('each that ends has its own line, with what waited for it', () => {
  const home = simulate({ mesh: ['hall'], settings })
  for (const id of ['a', 'b']) home.client(id).connect('hall').subscribe(`to/${id}`).disconnect()
  home.publish('hall', 'to/b', 'one').run(61_000)
  expect(home.logs.filter(({ level }) => level !== 'debug').map(({ message }) => message)).toEqual([
    'The session of client "a" has ended after limits.absence. Messages that waited for it: 0.',
    'The session of client "b" has ended after limits.absence. Messages that waited for it: 1.',
  ])
})

test.each(['disconnects', 'is connected when the gateway dies'])(
  'the absence of one that %s adds up over restarts',
  (how) => {
    const home = simulate({ mesh: ['hall'], settings })
    const handset = home.client('handset').connect('hall').subscribe('alarm/#')
    if (how === 'disconnects') handset.disconnect()
    else home.crash('hall').start('hall')
    // Any write takes the time of its departure to the disk, and the running time too.
    home.publish('hall', 'door', 'open', 1, true).run(40_000).publish('hall', 'door', 'shut')
    home.crash('hall').start('hall').run(21_000)
    expect(handset.connect('hall').sessionPresent).toBe(false)
  },
)

test('time spent connected is no absence, whatever was saved before it', () => {
  const home = simulate({ mesh: ['hall'], settings })
  const handset = home.client('handset').connect('hall').subscribe('alarm/#').disconnect()
  home.publish('hall', 'alarm/fire', 'one', 1, true).run(50_000)
  handset.connect('hall')
  home.run(100_000).crash('hall').start('hall').run(50_000)
  expect(handset.connect('hall').sessionPresent).toBe(true)
})

test("the gateway's own sessions wait for ever", () => {
  const home = simulate({ mesh: ['hall'], settings })
  const { sessions } = home.gateway('hall').core
  const request = { id: '$waypost/bridge/old', cleanStart: false, expiryMs: Number.POSITIVE_INFINITY }
  const { session } = sessions.connect(request, { window: 0, writable: false })
  sessions.disconnect(session, false)
  home.run(61_000)
  expect(sessions.get(request.id)).toBe(session)
})
