import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { counted, field, frame, userProperty } from '../support/packet-client.ts'
import { ownTopic, sharedGateway } from '../support/shared-gateway.ts'
import { statement } from './versions.ts'

const gateway = sharedGateway()
const connect = (hello?) => gateway.connect(5, hello)
const subscriber = (filter, hello?, options?) => gateway.subscriber(5, filter, hello, options)
const expiring = (sessionExpiryInterval) => ({ properties: { sessionExpiryInterval } })
const isPresent = async ({ id }) => (await connect({ clientId: id, clean: false })).connack.sessionPresent
const delayedWill = (topic, willDelayInterval) => ({
  will: { topic, payload: 'gone', properties: { willDelayInterval } },
})
const publishWith = (topic, ...properties) => frame(0x30, field(topic), counted(...properties), 'x')

statement('3.1.3-7 3.2.2-16', 'an assigned client id is told, and resumes its session', async () => {
  const client = await connect({ clientId: '', ...expiring(60) })
  await client.disconnect()
  expect(await isPresent({ id: client.connack.properties.assignedClientIdentifier })).toBe(true)
})

statement('3.2.2-21 3.2.2-22', 'only a keep-alive above a minute is answered with Server Keep Alive', async () => {
  const clients = await Promise.all([120, 60, 0].map((keepalive) => connect({ keepalive })))
  expect(clients.map(({ connack }) => connack.properties.serverKeepAlive)).toEqual([60, undefined, undefined])
})

statement('4.12.0-1', 'an authentication method is refused', async () => {
  const client = await connect({ properties: { authenticationMethod: 'SCRAM-SHA-1' } })
  await client.closed
  expect(client.connack.reasonCode).toBe(0x8c)
})

statement('3.1.2-23 4.1.0-2', 'a session lasts for the interval in CONNECT, or that in DISCONNECT', async () => {
  const intervals = [[0], [1], [3600], [999_999_999], [0xffff_ffff], [1, 3600], [3600, 0]]
  const clients = await Promise.all(intervals.map(([first]) => connect(expiring(first))))
  await Promise.all(
    intervals.map(([, last], index) => clients[index].disconnect(last === undefined ? {} : expiring(last))),
  )
  // Its will shows when a later and longer session has ended.
  const topic = ownTopic()
  const watcher = await subscriber(topic)
  await (await connect({ ...expiring(2), ...delayedWill(topic, 3600) })).vanish()
  await watcher.next('publish')
  expect(await Promise.all(clients.map(isPresent))).toEqual([false, false, true, true, true, true, false])
})

statement('3.1.2-8 3.1.3-9', 'a will waits for its delay, and is dropped if the client returns', async () => {
  const root = ownTopic()
  const watcher = await subscriber(`${root}/+`)
  const leave = (name, delayS, expiryS) => connect({ ...expiring(expiryS), ...delayedWill(`${root}/${name}`, delayS) })
  const returning = await leave('returning', 3, 60)
  await returning.vanish()
  await connect({ clientId: returning.id, lasting: true })
  await (await leave('distant', 0xffff_ffff, 0xffff_ffff)).vanish()
  await (await leave('sessionless', 3600, 0)).vanish()
  const startedMs = performance.now()
  await (await leave('delayed', 3, 60)).vanish()
  expect((await watcher.take(2)).map(({ topic }) => topic)).toEqual([`${root}/sessionless`, `${root}/delayed`])
  expect(performance.now() - startedMs).toBeGreaterThan(2900)
  expect(await watcher.drain()).toEqual([])
})

statement('3.1.2-8 3.1.3-10', 'DISCONNECT can ask for the will, which keeps its properties', async () => {
  const [topic, client] = [ownTopic(), gateway.open(5)]
  const watcher = await subscriber(topic)
  const properties = [userProperty('b', '1'), userProperty('a', '2'), userProperty('b', '3')]
  client.send(
    frame(0x10, field('MQTT'), [5, 6, 0, 0, 0], field(topic), counted(...properties), field(topic), field('')),
  )
  await client.disconnect({ reasonCode: 4 })
  await watcher.next('publish')
  expect(watcher.bytes.includes(counted(...properties))).toBe(true)
})

statement('3.3.2-5 3.3.2-6', 'waiting and retained messages expire, or tell how long they have left', async () => {
  const [root, publisher] = [ownTopic(), await connect()]
  const away = await subscriber(`${root}/+`, { lasting: true })
  await away.disconnect()
  for (const qos of [1, 2]) {
    for (const life of [1, 600]) {
      const properties = { messageExpiryInterval: life }
      await publisher.publish(`${root}/${qos}-${life}`, `${life}`, { qos, retain: true, properties })
    }
  }
  await sleep(1200)
  for (const client of [await connect({ clientId: away.id, lasting: true }), await subscriber(`${root}/+`)]) {
    const messages = await client.drain()
    expect(messages.map(({ text }) => text)).toEqual(['600', '600'])
    for (const { properties } of messages) expect(properties.messageExpiryInterval).toSatisfy((s) => s > 500 && s < 600)
  }
})

statement('3.3.2-4 3.3.2-15 3.3.2-16 3.3.2-17 3.3.2-18 3.3.2-20', 'properties pass untouched', async () => {
  const topic = ownTopic()
  const properties = counted(
    userProperty('2', 'first'),
    [0x01, 1],
    userProperty('time', 'mine'),
    [0x03, ...field('text/plain')],
    userProperty('1', ''),
    [0x08, ...field('reply/here')],
    [0x09, ...field([0, 255])],
    userProperty('2', 'last'),
  )
  const [live, publisher] = [await subscriber(topic), await connect()]
  publisher.send(frame(0x33, field(topic), [0, 1], properties, 'x'))
  await publisher.next('puback')
  for (const client of [live, await subscriber(topic)]) {
    await client.next('publish')
    expect(client.bytes.includes(properties)).toBe(true)
  }
})

test('a prefixed filter gets the envelope, in place of any forged by the publisher', async () => {
  const [topic, publisher] = [ownTopic(), await connect()]
  const client = await subscriber(`$where/value > 0/${topic}`)
  const forged = { origin: 'forged', time: 'forged', timeUncertain: 'forged', coordinates: 'forged', unit: 'K' }
  const beforeMs = Date.now()
  await publisher.publish(topic, '1', { properties: { userProperties: forged } })
  await publisher.publish(topic, '2', { properties: { userProperties: { location: 'home.hall' } } })
  await publisher.publish(`$at/51.5,-0.12/${topic}`, '3')
  const stamp = { origin: 'hall', time: expect.toSatisfy((time) => Math.abs(Date.parse(time) - beforeMs) < 30_000) }
  expect((await client.drain()).map(({ properties }) => ({ ...properties.userProperties }))).toEqual([
    { ...stamp, unit: 'K' },
    { ...stamp, location: 'home.hall' },
    { ...stamp, location: '51.5,-0.12', coordinates: '51.5,-0.12' },
  ])
})

statement('3.8.3-3 3.3.2-15', 'with No Local, a request and its response can share a topic', async () => {
  const topic = ownTopic()
  const [asking, answering] = [await subscriber(topic, {}, { nl: true }), await subscriber(topic, {}, { nl: true })]
  const properties = { responseTopic: topic, correlationData: Buffer.from('17') }
  await asking.publish(topic, 'request', { properties })
  const request = await answering.next('publish')
  await answering.publish(request.properties.responseTopic, 'response', { properties: request.properties })
  expect([await asking.drain(), await answering.drain()]).toMatchObject([[{ text: 'response', properties }], []])
})

statement('3.3.1-12 3.3.1-13', 'Retain As Published keeps the flag', async () => {
  const topic = ownTopic()
  const [keeping, plain] = [await subscriber(topic, {}, { rap: true }), await subscriber(topic)]
  for (const retain of [false, true]) await plain.publish(topic, 'x', { retain })
  expect(await keeping.drain()).toMatchObject([{ retain: false }, { retain: true }])
  expect(await plain.drain()).toMatchObject([{ retain: false }, { retain: false }])
})

statement('3.3.1-9 3.3.1-10 3.3.1-11', 'Retain Handling decides for a new and a repeated subscription', async () => {
  const topic = ownTopic()
  await (await connect()).publish(topic, 'x', { retain: true })
  const counts = []
  for (const rh of [0, 1, 2]) {
    const client = await subscriber(topic, {}, { rh })
    const first = await client.drain()
    await client.subscribe(topic, { rh })
    counts.push(`${first.length} then ${(await client.drain()).length}`)
  }
  expect(counts).toEqual(['1 then 1', '1 then 0', '0 then 0'])
})

statement('3.3.4-3 3.3.4-4', 'a message carries the identifier of each subscription that matches', async () => {
  const topic = ownTopic()
  const identified = (subscriptionIdentifier) => ({ properties: { subscriptionIdentifier } })
  const client = await subscriber(topic, {}, identified(1))
  await client.subscribe(topic, identified(268_435_455))
  await client.subscribe(`${topic}/#`, identified(3))
  await client.publish(topic, 'x')
  const identifiers = (await client.drain()).map(({ properties }) => new Set(properties.subscriptionIdentifier))
  expect(identifiers).toEqual([new Set([3, 268_435_455])])
})

statement(
  '3.3.2-7 3.3.2-12',
  "a client's alias can be set, used and changed, and ends with the connection",
  async () => {
    const root = ownTopic()
    const [watcher, client] = [await subscriber(`${root}/+`), await connect({ lasting: true })]
    const properties = { topicAlias: client.connack.properties.topicAliasMaximum }
    for (const topic of [`${root}/a`, '', `${root}/b`, '']) await client.publish(topic, 'x', { properties })
    const seen = (await watcher.drain()).map((message) => [message.topic, message.properties])
    expect(seen).toEqual([...'aabb'].map((level) => [`${root}/${level}`, undefined]))
    await client.disconnect()
    const back = await connect({ clientId: client.id, lasting: true })
    await back.publish('', 'x', { qos: 0, properties })
    expect((await back.next('disconnect')).reasonCode).toBe(0x82)
  },
)

statement('3.1.2-26 3.1.2-27 3.3.2-11', 'the gateway uses only as many aliases as the client allows', async () => {
  const root = ownTopic()
  const one = await subscriber(`${root}/+`, { properties: { topicAliasMaximum: 1 } })
  const none = await subscriber(`${root}/+`, { properties: { topicAliasMaximum: 0 } })
  for (const [index, level] of [...'aaaba'].entries()) await none.publish(`${root}/${level}`, 'x', { qos: index % 3 })
  const seen = async (client) =>
    (await client.take(5)).map((m) => `${m.topic.slice(-1)}:${m.properties?.topicAlias ?? ''}`)
  expect(await seen(one)).toEqual(['a:1', ':1', ':1', 'b:1', 'a:1'])
  expect(await seen(none)).toEqual(['a:', 'a:', 'a:', 'b:', 'a:'])
})

statement('3.3.4-9 4.9.0-2', "no more than the client's Receive Maximum is in flight", async () => {
  const topic = ownTopic()
  const client = await subscriber(topic, { acknowledging: false, properties: { receiveMaximum: 2 } })
  const witness = await subscriber(topic)
  for (const text of 'abcd') await client.publish(topic, text)
  for (const texts of ['ab', 'c', 'd']) {
    const messages = await client.take(texts.length)
    await witness.drain()
    await client.ping()
    expect([messages.map(({ text }) => text).join(''), client.inbox]).toEqual([texts, []])
    client.send({ cmd: 'puback', messageId: messages[0].messageId })
  }
})

statement('4.9.0-2 4.3.3-4', 'a refusing PUBREC frees its place, and gets no PUBREL', async () => {
  const topic = ownTopic()
  const client = await subscriber(topic, { acknowledging: false, properties: { receiveMaximum: 1 } })
  for (const text of 'ab') await client.publish(topic, text, { qos: 2 })
  client.send({ cmd: 'pubrec', messageId: (await client.next('publish')).messageId, reasonCode: 0x80 })
  expect([(await client.next('publish')).text, client.inbox]).toEqual(['b', []])
})

statement('3.3.4-7', "one QoS 2 message over the gateway's Receive Maximum ends the connection", async () => {
  const [client, topic] = [await connect(), ownTopic()]
  const length = client.connack.properties.receiveMaximum + 1
  client.socket.allowHalfOpen = true
  client.send(...Array.from({ length }, (_, id) => ({ cmd: 'publish', topic, payload: '', qos: 2, messageId: id + 1 })))
  await client.next('disconnect')
  // A client that is still answering earlier packets must not be reset before it has read the reason.
  for (let messageId = 1; messageId <= 20; messageId++) {
    const bytes = client.encode({ cmd: 'pubrel', messageId })
    expect(await new Promise((resolve) => client.socket.write(bytes, resolve))).toBeFalsy()
  }
  await client.vanish()
  expect(client.history.at(-1)).toMatchObject({ cmd: 'disconnect', reasonCode: 0x93 })
})

statement('3.1.2-24 3.1.2-25', "a message over the client's Maximum Packet Size is skipped", async () => {
  const topic = ownTopic()
  const client = await subscriber(topic, { properties: { maximumPacketSize: 64, receiveMaximum: 1 } })
  const fitting = 64 - (2 + 2 + topic.length + 2 + 1)
  for (const length of [fitting + 1, fitting, 1]) await client.publish(topic, 'x'.repeat(length))
  expect((await client.drain()).map(({ text }) => text.length)).toEqual([fitting, 1])
})

statement('3.1.2-29 3.4.2-2 3.9.2-1', 'a refusal has its reason, if that is wanted and fits', async () => {
  const answers = []
  for (const properties of [{}, { requestProblemInformation: false }, { maximumPacketSize: 24 }]) {
    const client = await connect({ properties })
    const [puback, suback] = [await client.publish('$near/x/y', ''), await client.subscribe('$where/a >/b')]
    expect([puback.reasonCode, suback.granted]).toEqual([0x90, [0x8f]])
    answers.push([puback, suback].filter((answer) => answer.properties?.reasonString).length)
  }
  expect(answers).toEqual([2, 0, 0])
})

const subscribeWith = (filter, options, ...properties) =>
  frame(0x82, [0, 1], counted(...properties), field(filter), [options])
for (const [numbers, what, reasonCode, bytes] of [
  ['3.3.2-8', 'topic alias 0', 0x94, publishWith('a', [0x23, 0, 0])],
  ['3.3.2-9', 'a topic alias over the maximum', 0x94, publishWith('a', [0x23, 255, 255])],
  ['3.3.2-14', 'a wildcard in the response topic', 0x82, publishWith('a', [0x08], field('a/#'))],
  ['4.7.3-1', 'an empty response topic', 0x82, publishWith('a', [0x08], field(''))],
  ['3.3.4-6', 'a subscription identifier in PUBLISH', 0x82, publishWith('a', [0x0b, 1])],
  ['3.3.2-19', 'a content type that is not UTF-8', 0x81, publishWith('a', [0x03], field([0xff]))],
  ['4.13.1-1', 'a property given twice', 0x82, publishWith('a', [0x01, 0, 0x01, 0])],
  ['4.13.1-1', 'a property that is cut short', 0x81, publishWith('a', [0x02, 0])],
  ['4.13.1-1', 'subscription identifier 0', 0x82, subscribeWith('a', 0, [0x0b, 0])],
  ['3.8.3-4', 'No Local on a shared subscription', 0x82, subscribeWith('$share/g/a', 4)],
  ['4.13.1-1', 'extending in DISCONNECT a session with no expiry', 0x82, frame(0xe0, [0], counted([0x11, 0, 0, 0, 9]))],
  ['3.2.2-15', 'a packet over the maximum size', 0x95, Buffer.of(0x30, 255, 255, 255, 127)],
]) {
  statement(numbers, `${what} is answered with DISCONNECT 0x${reasonCode.toString(16)}`, async () => {
    const client = await connect()
    client.send(bytes, { cmd: 'disconnect' })
    await client.closed
    expect(client.inbox).toMatchObject([{ cmd: 'disconnect', reasonCode }])
  })
}

test('a gateway that stops says so', async () => {
  const client = await connect()
  await gateway.process.stop()
  await gateway.process.start()
  expect((await client.next('disconnect')).reasonCode).toBe(0x8b)
})
