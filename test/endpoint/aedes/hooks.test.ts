import { resolve } from 'node:path'
import { describe, expect, test } from 'vitest'
import { PacketClient } from '../../support/packet-client.ts'
import { aedesClient } from '../../support/plugin-gateway.ts'
import { ownTopic, sharedGateway } from '../../support/shared-gateway.ts'
import { addUser } from '../../support/user-command.ts'

const aedes = { listen: 'mqtt://127.0.0.1:0', module: resolve('test/endpoint/aedes/hooks.mjs') }
const gateway = sharedGateway({ config: { mqtt: { aedes } } })
const connect = (hello?) => aedesClient(gateway.process, hello)
const as = (username) => ({ username, password: 'token' })
const codeFor = async (hello) => (await connect(hello)).connack.returnCode
const texts = async (client, count) => (await client.take(count)).map(({ text }) => text)

async function watch(id) {
  const watcher = await gateway.subscriber(5, `told/${id}`)
  return async (count) => (await texts(watcher, count)).map((text) => JSON.parse(text))
}

describe.concurrent('hooks', () => {
  const cases = ['preConnect', 'authenticate', 'authorizeSubscribe', 'authorizePublish', 'published']
    .flatMap((hook) => ['throws', 'rejects', 'hangs'].map((how) => `${hook} ${how}`))
    .concat(['authorizeForward', 'listener'].flatMap((hook) => [`${hook} throws`, `${hook} rejects`]))

  test('one that fails costs its client the connection, and nothing else', async () => {
    const [bystander, topic] = [await connect(), ownTopic()]
    await bystander.subscribe(topic)
    const closings = cases.map((clientId) => {
      const client = new PacketClient(gateway.process.aedesPort, 4)
      const subscribe = { cmd: 'subscribe', messageId: 1, subscriptions: [{ topic: clientId, qos: 1 }] }
      const publish = { cmd: 'publish', topic: clientId, payload: 'x', qos: 1, messageId: 2 }
      client.send(client.hello({ clientId }), subscribe, publish, { cmd: 'pingreq' })
      return client.closed
    })
    await bystander.publish(topic, 'during')
    await Promise.all(closings)
    await bystander.publish(topic, 'after')
    expect(await bystander.texts()).toEqual(['during', 'after'])
    expect(gateway.process.log).toMatch(/module's authorizePublish failed: Error: a mistake at .*hooks\.mjs:5/)
    expect(gateway.process.log).toContain("the module's published did not call back in 10 s")
    for (const hook of ['preConnect', 'authenticate'])
      expect(gateway.process.log).toContain(`the module's ${hook} failed: Error: a mistake`)
  })

  test('a message on which authorizeForward fails stays in the session', async () => {
    const [hello, topic] = [{ clientId: 'authorizeForward throws again', lasting: true }, ownTopic()]
    const client = await connect(hello)
    await client.subscribe(topic)
    await (await gateway.connect(5)).publish(topic, 'kept')
    await client.closed
    expect(client.inbox).toEqual([])
    expect(await (await gateway.connect(4, hello)).texts()).toEqual(['kept'])
  })

  test('preConnect refuses a connection, or changes its packet', async () => {
    const barred = new PacketClient(gateway.process.aedesPort, 4)
    barred.send(barred.hello({ clientId: 'barred' }))
    await barred.closed
    expect(barred.history).toEqual([])
    const told = await watch('watched-alias')
    await connect({ clientId: 'alias' })
    expect(await told(1)).toEqual([['client']])
  })

  test('authenticate admits, refuses with its own code, or falls back on the logins', async () => {
    const ann = await addUser(gateway.process, 'ann', 'service')
    const hellos = [as('bob'), as('mallory'), as('busy'), ann, { ...ann, password: 'wrong' }]
    expect(await Promise.all(hellos.map(codeFor))).toEqual([0, 5, 3, 0, 4])
    expect(await Promise.all([as('role:king'), as('waypostUser:nobody')].map(codeFor))).toEqual([5, 5])

    const session = { clientId: 'of-ann', lasting: true }
    await (await gateway.connect(4, { ...ann, ...session })).disconnect()
    expect(await codeFor({ ...as('ann'), ...session })).toBe(5)
    expect((await connect({ ...as('waypostUser:ann'), ...session })).connack.sessionPresent).toBe(true)
    const posing = await gateway.connect(4, { username: '$aedes/admin/x', password: 'token' })
    expect(posing.connack.returnCode).toBe(4)
  })

  test('an admitted client is a service, unless the hook names another role', async () => {
    const topic = ownTopic()
    const [service, sensor, admin] = await Promise.all(
      ['bob', 'role:sensor', 'role:admin'].map((name) => connect(as(name))),
    )
    for (const client of [service, sensor]) await client.subscribe(`+/${topic}`)
    await service.publish(`waypost/${topic}`, 'reserved')
    await admin.publish(`waypost/${topic}`, 'from the admin')
    await sensor.publish(`a/${topic}`, 'from the sensor')
    expect(await service.texts()).toEqual(['from the admin', 'from the sensor'])
    await sensor.ping()
    expect(sensor.inbox).toEqual([])
  })

  test('authorizePublish changes or refuses a message or a will, in order and under any prefix', async () => {
    const topic = ownTopic()
    const watcher = await gateway.subscriber(5, `${topic}/#`)
    await watcher.subscribe('secret/#')
    const client = await connect({ will: { topic: `${topic}/shout`, payload: 'gone' } })
    await Promise.all([client.publish(`${topic}/a`, 'slow'), client.publish(`$at/home/${topic}/shout`, 'hi')])
    client.send({ cmd: 'publish', topic: '$tx/1/$at/home/secret/a', payload: 'x', qos: 1, messageId: 9 })
    await client.closed
    await (await connect({ will: { topic: 'secret/will', payload: 'x' } })).vanish()
    expect(client.inbox).toEqual([])
    expect(await watcher.texts()).toEqual(['slow', 'HI', 'GONE'])
  })

  test('authorizeSubscribe negates, changes or refuses, and judges a restored session', async () => {
    const [hello, topic] = [{ clientId: ownTopic(), lasting: true }, ownTopic()]
    const client = await connect(hello)
    const filters = ['secret/#', '$share/g/$where/a > 1/secret/#', 'old-name', topic]
    client.send({ cmd: 'subscribe', messageId: 7, subscriptions: filters.map((each) => ({ topic: each, qos: 2 })) })
    expect((await client.next('suback')).granted).toEqual([128, 128, 1, 2])
    await client.publish('revoke', topic)
    client.send({ cmd: 'subscribe', messageId: 8, subscriptions: [{ topic: 'fatal', qos: 0 }] })
    await client.closed
    const publisher = await gateway.connect(5)
    for (const each of [topic, 'new-name']) await publisher.publish(each, `waiting on ${each}`)
    const back = await connect(hello)
    await publisher.publish(topic, 'live')
    expect(await back.texts()).toEqual(['waiting on new-name'])
  })

  test('authorizeForward withholds or changes a message for its client alone', async () => {
    const [client, topic] = [await connect(), ownTopic()]
    await client.publish(`${topic}/hidden`, 'retained', { retain: true })
    for (const filter of [`${topic}/#`, '$me/notices']) await client.subscribe(filter)
    const other = await gateway.subscriber(5, `${topic}/masked`)
    // More than its window, which would fill if they were left in flight.
    const hidden = (messageId) => ({ cmd: 'publish', topic: `${topic}/hidden`, payload: 'x', qos: 1, messageId })
    client.send(...Array.from({ length: 1100 }, (_, index) => hidden(1000 + index)))
    await client.publish(`${topic}/hidden`, 'x', { qos: 2 })
    await client.publish(`${topic}/masked`, 'pin')
    expect(await client.texts()).toEqual(['***'])
    expect(await other.texts()).toEqual(['pin'])
  })

  test('prefixes and transactions work', async () => {
    const [client, topic] = [await connect({ ...as('office'), lasting: true }), ownTopic()]
    await client.subscribe(`$where/a > 1/${topic}`)
    for (const a of [1, 2]) await client.publish(`$tx/t/${topic}`, JSON.stringify({ a }))
    expect(await client.texts()).toEqual([])
    await client.publish('$me/tx', JSON.stringify({ id: 't', do: 'commit', count: 2 }))
    expect(await client.next('publish')).toMatchObject({ topic: `$where/a > 1/${topic}`, text: '{"a":2}' })
  })

  test("the events of a connection's life come in order", async () => {
    const [told, topic] = [await watch('watched-life'), ownTopic()]
    const client = await connect({ clientId: 'watched-life', keepalive: 1, will: { topic: 'will', payload: '' } })
    await client.subscribe(topic)
    expect(await told(4)).toEqual([
      ['client'],
      ['connackSent', 0, false],
      ['clientReady'],
      ['subscribe', [{ topic, prefix: '', qos: 2 }]],
    ])
    for (const qos of [1, 2]) {
      await client.publish(topic, 'x', { qos })
      const expected = [
        ['ack', qos === 1 ? topic : 'pubrel'],
        ['publish', topic],
        ['published', topic],
      ]
      expect((await told(3)).sort()).toEqual(expected)
    }
    await client.publish('waypost/refused', 'x')
    await client.unsubscribe(topic)
    await client.ping()
    expect(await told(7)).toEqual([
      ['unsubscribe', [topic]],
      ['ping', 'pingreq'],
      ['keepaliveTimeout'],
      ['clientError', 'it was silent for longer than its keep-alive'],
      ['clientDisconnect'],
      ['published', 'will'],
      ['publish', 'will'],
    ])
  })

  test("the instance's and a client's methods act on the gateway", async () => {
    const caller = await gateway.subscriber(5, 'called')
    const call = async (id, method, ...args) => {
      await caller.publish('call', JSON.stringify({ id, method, args }))
      return (await caller.next('publish')).text
    }
    const [topic, watcher] = [ownTopic(), await gateway.subscriber(5, 'echo/#')]
    expect(await call('', 'subscribe', topic)).toBe('ok')
    expect(await call('', 'publish', { topic, payload: 'from the module', qos: 1, retain: true })).toBe('ok')
    await caller.publish(topic, 'from another listener')
    expect(await texts(watcher, 2)).toEqual(['from the module', 'from another listener'])
    expect(await call('', 'unsubscribe', topic)).toBe('ok')
    await caller.publish(topic, 'unheard')
    expect(await call('', 'publish', { topic: 'a/#' })).toMatch(/wildcards/)
    expect(await call('', 'subscribe', 'a/#/b')).toMatch(/whole last level/)
    expect(await watcher.texts()).toEqual([])

    const client = await connect({ lasting: true })
    expect(await call(client.id, 'subscribe', { topic, qos: 1 })).toBe('ok')
    expect(await client.next('publish')).toMatchObject({ text: 'from the module', retain: true })
    expect(await call(client.id, 'unsubscribe', { topic })).toBe('ok')
    await caller.publish(topic, 'unheard')
    client.acknowledging = false
    for (const qos of [0, 1, 2]) expect(await call(client.id, 'publish', { topic, payload: `${qos}`, qos })).toBe('ok')
    expect(await texts(client, 3)).toEqual(['0', '1', '2'])
    expect(await call(client.id, 'close')).toBe('ok')
    await client.closed
    expect(await (await connect({ clientId: client.id, lasting: true })).texts()).toEqual(['1', '2'])
  })

  test('emptyOutgoingQueue drops what waited, and nothing later', async () => {
    const [hello, topic, publisher] = [{ clientId: 'forgetful', lasting: true }, ownTopic(), await connect()]
    const away = await connect(hello)
    await away.subscribe(topic)
    await away.disconnect()
    await publisher.publish(topic, 'old')
    const back = await connect(hello)
    await back.ping()
    await publisher.publish(topic, 'new')
    expect(await back.texts()).toEqual(['new'])
  })

  test("a server of the module's own has the same hooks and sessions, and $SYS tells of its clients", async () => {
    const watcher = await gateway.subscriber(5, 'own-port')
    const own = { aedesPort: Number((await watcher.next('publish')).text) }
    await watcher.subscribe('$SYS/+/new/clients')
    expect((await aedesClient(own, as('mallory'))).connack.returnCode).toBe(5)
    const client = await aedesClient(own, { lasting: true })
    await watcher.next('publish', ({ text }) => text === client.id)
    expect((await connect({ clientId: client.id, lasting: true })).connack.sessionPresent).toBe(true)
  })

  test('MQTT 5 is refused', async () => {
    const client = new PacketClient(gateway.process.aedesPort, 4)
    client.send(client.hello({ protocolVersion: 5 }))
    expect((await client.next('connack')).returnCode).toBe(1)
  })
})
