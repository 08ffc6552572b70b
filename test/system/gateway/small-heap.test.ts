import { expect, onTestFinished, test } from 'vitest'
import { call, callingSite } from '../../../bench/limits/call.ts'
import { Crowd, untilRefused } from '../../../bench/limits/crowd.ts'
import { fillings } from '../../../bench/limits/fillings.ts'
import { eventually, startGateway } from '../../support/gateway-process.ts'
import { stockClient } from '../../support/stock-client.ts'
import { addUser } from '../../support/user-command.ts'

async function smallGateway(config) {
  const gateway = await startGateway({ site: callingSite, config, env: { NODE_OPTIONS: '--max-old-space-size=128' } })
  const nurses = new Crowd(gateway.port, 'nurse', await addUser(gateway, 'nurse', 'handset'))
  const radios = new Crowd(gateway.port, 'radio', await addUser(gateway, 'radio', 'sensor'))
  const crowd = new Crowd(gateway.port, 'anonymous')
  onTestFinished(() => crowd.leave())
  return { gateway, crowd, nurses, call: () => call(nurses, radios) }
}

async function healthOf(gateway) {
  const client = await stockClient(gateway.url)
  await client.subscribeAsync('waypost/gateway/hall')
  return eventually(() => client.bodies()[0] ?? Promise.reject(new Error('no health yet')))
}

test('one user is refused by each limit in turn, while others are served, also after a kill', async () => {
  const { gateway, crowd, nurses, call } = await smallGateway()
  const names = ['client rules', 'large JSON', 'stalled on a retained message', 'half-sent packets']
  for (const name of [...names, 'retained messages', 'long filters', 'sessions']) {
    const { fill, limit } = fillings[name]
    expect(await fill(crowd), name).toBeGreaterThan(0)
    if (limit) await eventually(() => expect(gateway.log).toContain(`the limit ${limit}`))
  }
  await call()
  await gateway.kill()
  await gateway.start()
  await call()

  expect(await crowd.join('one more')).toBeUndefined()
  expect(await (await crowd.need('0')).publish('state/new', 'on', { retain: true })).toBe(false)
  const nurse = await nurses.need('phone')
  expect([await nurse.subscribe('alarm/#'), await nurse.publish('state/new', 'on', { retain: true })]).toEqual([
    true,
    true,
  ])
  nurses.leave()
})

test('a folder that is past the limits opens whole and carries calls, and only growth is refused', async () => {
  const { gateway, crowd, call } = await smallGateway({ limits: { memory: '2GB' } })
  const owner = await crowd.need('owner')
  const long = 'x'.repeat(60_000)
  await untilRefused(30_000, 500, (index) => owner.publish(`state/${index}`, 'on', { retain: true }))
  await untilRefused(200, 10, (index) => owner.subscribe(`${index}/${long}`))
  await untilRefused(2000, 50, (index) => crowd.join(`${index}`))
  await gateway.stop()
  await gateway.start({ limits: {} })

  const { retained, sessions, limits } = await healthOf(gateway)
  expect(retained.messages).toBeGreaterThanOrEqual(30_000)
  expect(sessions).toBeGreaterThan(2000)
  for (const name of ['retainedSize', 'subscriptionsSize', 'sessionsSize'])
    expect(limits[name].used, name).toBeGreaterThan(limits[name].limit)
  await call()

  const back = await crowd.need('owner')
  const received = new Promise((resolve) => Object.assign(back, { onMessage: resolve }))
  expect(await back.publish(`199/${long}`, 'still subscribed')).toBe(true)
  expect(`${(await received).payload}`).toBe('still subscribed')
  expect(await back.publish('state/0', 'unavailable', { retain: true })).toBe(true)
  expect(await back.publish('state/new', 'on', { retain: true })).toBe(false)
  expect(await back.subscribe('more')).toBe(false)
  expect(await crowd.join('new')).toBeUndefined()
})
