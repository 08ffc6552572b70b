import mqtt from 'mqtt'
import { expect, onTestFinished, test } from 'vitest'
import { eventually, startGateway } from '../support/gateway-process.ts'
import { filesOfGuide } from '../support/guide-programs.ts'

const QOS_1 = { qos: 1 }

async function connect({ url }, clientId, filters, options = {}) {
  const client = mqtt.connect(url, { clientId, clean: false, reconnectPeriod: 100, ...options })
  onTestFinished(() => client.endAsync(true))
  const got = []
  client.on('error', () => {})
  client.on('message', (topic, payload, { properties }) => got.push({ topic, text: String(payload), properties }))
  await client.subscribeAsync(filters, QOS_1)
  const on = (topic) => got.filter((each) => each.topic === topic).map(({ text }) => JSON.parse(text))
  const command = (body) => client.publishAsync('$me/tx', JSON.stringify(body), QOS_1)
  return { client, got, on, command }
}

test("the guide's office sends both messages, and its job is done once although a worker is killed at it", async () => {
  const gateway = await startGateway()
  const guide = filesOfGuide('transactions.md', (text) => text.replace('$hold/30s', '$hold/4s'))
  const van = await connect(gateway, 'van', ['van/3/#'])
  const workers = ['ann', 'bob'].map((name) => ({ name, program: guide.run('worker.mjs', gateway.url, name) }))
  // A worker is ready once it has started a job, which it then consumes.
  await eventually(async () => {
    if (workers.some(({ program }) => program.printed === '')) await van.client.publishAsync('van/3/job', '{"job": 0}')
    expect(workers.map(({ program }) => program.printed)).not.toContain('')
  })

  const office = guide.run('office.mjs', gateway.url)
  const hasStarted = ({ program }) => program.printed.includes('starting job 7')
  await eventually(() => expect(workers.some(hasStarted)).toBe(true))
  const survivor = workers.find((worker) => !hasStarted(worker))
  workers.find(hasStarted).program.kill()

  expect(await office.exited).toBe(0)
  expect(office.printed).toBe('committed \n')
  const results = () => van.on('van/3/done').filter(({ job }) => job === 7)
  await eventually(() => expect(results()).toEqual([{ job: 7, by: survivor.name }]))
  const topics = van.got.filter(({ text }) => JSON.parse(text).job === 7).map(({ topic }) => topic)
  expect(topics).toEqual(['van/3/job', 'van/3/stock', 'van/3/done'])
})

test('an open transaction, a held message and an outcome each outlast a killed gateway', async () => {
  const gateway = await startGateway()
  const office = await connect(gateway, 'office', ['$me/tx', '$hold/1h/jobs'])
  const van = await connect(gateway, 'van', ['van/#'], { protocolVersion: 4 })
  await van.client.publishAsync('jobs', '"seven"', QOS_1)
  await eventually(() => expect(office.on('$hold/1h/jobs')).toEqual(['seven']))
  await office.client.publishAsync('$tx/t/van/job', '1', { qos: 2, retain: true })

  await gateway.kill()
  await gateway.start()
  await office.client.publishAsync('$tx/t/$me/consume/jobs', '"seven"', QOS_1)
  await office.client.publishAsync('$tx/t/van/stock', '2', QOS_1)
  expect(van.got).toEqual([])
  await office.command({ id: 't', do: 'commit' })
  await eventually(() => expect(van.got.map(({ text }) => text)).toEqual(['1', '2']))
  await eventually(() => expect(office.on('$me/tx')).toEqual([{ id: 't', state: 'committed' }]))
  // This is acknowledged after a commit that holds all before it.
  await office.client.publishAsync('sync', '', QOS_1)

  await gateway.kill()
  await gateway.start()
  await office.command({ id: 't', do: 'commit' })
  await office.client.publishAsync('$me/consume/jobs', '"seven"', QOS_1)
  await eventually(() =>
    expect(office.on('$me/tx').at(-1)).toMatchObject({
      state: 'refused',
      reason: expect.stringContaining('no message'),
    }),
  )
  expect(office.on('$me/tx').at(-2)).toEqual({ id: 't', state: 'committed' })
  const late = await connect(gateway, 'late', ['$past/10/van/#', 'van/job'])
  await eventually(() =>
    expect(late.got.map(({ topic }) => topic).sort()).toEqual(['$past/10/van/job', '$past/10/van/stock', 'van/job']),
  )
})

test('an MQTT 5 subscriber shares a transaction by the user property tx', async () => {
  const gateway = await startGateway()
  const office = await connect(gateway, 'office', ['$me/tx', 'stock'])
  const store = await connect(gateway, 'store', ['$me/tx', '$visible/deferred/order'], { protocolVersion: 5 })
  await office.command({ id: 'o', do: 'begin', awaitReaction: ['store'] })
  await office.client.publishAsync('$tx/o/order', '1', QOS_1)
  await office.command({ id: 'o', do: 'commit' })
  await eventually(() => expect(store.got).toHaveLength(1))

  await store.command({ id: 's', do: 'begin', trigger: store.got[0].properties.userProperties.tx, shared: true })
  await store.client.publishAsync('$tx/s/stock', '-1', QOS_1)
  expect(office.on('$me/tx')).toEqual([{ id: 'o', state: 'open' }])
  await store.command({ id: 's', do: 'commit' })

  await eventually(() => expect(office.on('stock')).toEqual([-1]))
  await eventually(() => expect(office.on('$me/tx').at(-1)).toEqual({ id: 'o', state: 'committed' }))
})
