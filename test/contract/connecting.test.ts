import { expect, test } from 'vitest'
import { counted, field, frame } from '../support/packet-client.ts'
import { ownTopic } from '../support/shared-gateway.ts'
import { contractGateway, inBothVersions, onAedes } from './versions.ts'

const gateway = contractGateway()
const codeOf = (connack) => connack.reasonCode ?? connack.returnCode

inBothVersions((version, statement) => {
  const noProperties = version === 5 ? counted() : []
  const connectFrame = ({ name = 'MQTT', level = version, flags = 2, id = ownTopic(), rest = [] }) =>
    frame(0x10, field(name), [level, flags, 0, 0], noProperties, field(id), ...rest)
  const willOn = (topic) => [noProperties, field(topic), field('gone')]

  for (const [numbers, what, bytes] of [
    ['3.1.0-1', 'a first packet that is not CONNECT', frame(0xc0)],
    ['3.1.2-1', 'another protocol name', connectFrame({ name: 'hj' })],
    ['3.1.2-3', 'the reserved flag', connectFrame({ flags: 3 })],
    ['3.1.2-9', 'a will flag with no will', connectFrame({ flags: 6 })],
    ['3.1.2-13 | 3.1.2-11', 'a will QoS with no will', connectFrame({ flags: 0x0a })],
    ['3.1.2-14 | 3.1.2-12', 'a will at QoS 3', connectFrame({ flags: 0x1e, rest: willOn('a') })],
    ['3.1.2-15 | 3.1.2-13', 'will retain with no will', connectFrame({ flags: 0x22 })],
    ['3.1.2-19 | 3.1.2-17', 'a user name flag with no name', connectFrame({ flags: 0x82 })],
    ['3.1.2-18 | 3.1.2-16', 'a user name with no flag', connectFrame({ rest: [field('ann')] })],
    ['4.7.1-1 | 4.7.0-1', 'a wildcard in the will topic', connectFrame({ flags: 6, rest: willOn('a/#') })],
    ['1.5.3-1 | 1.5.4-1', 'a client id that is not UTF-8', connectFrame({ id: Buffer.of(0xed, 0xa0, 0x80) })],
    ['3.1.3-4', 'a control character in the client id', connectFrame({ id: 'a\nb' })],
    ['3.1.3-10 | 3.1.3-11', 'a control character in the will topic', connectFrame({ flags: 6, rest: willOn('a\n') })],
    ['1.5.3-2 | 1.5.4-2', 'NUL in the client id', connectFrame({ id: 'a\0b' })],
  ]) {
    statement(numbers, `${what} is not accepted`, async () => {
      const client = gateway.open(version)
      client.send(bytes)
      await client.closed
      expect(client.history.map(codeOf)).not.toContain(0)
    })
  }

  statement('3.1.4-4 | 3.1.4-5', 'a CONNECT that arrives a byte at a time is accepted', async () => {
    const client = gateway.open(version)
    for (const byte of connectFrame({ flags: 6, rest: willOn(ownTopic()) })) {
      await new Promise((resolve) => client.socket.write(Buffer.of(byte), () => setImmediate(resolve)))
    }
    expect(codeOf(await client.next('connack'))).toBe(0)
  })

  statement('3.1.2-2', 'an unknown protocol level is refused', async () => {
    const client = gateway.open(4)
    client.send(connectFrame({ level: 6 }))
    await client.closed
    expect(client.history).toMatchObject([{ cmd: 'connack', returnCode: 1 }])
  })

  statement('3.1.4-5 | 3.1.4-6', 'nothing behind a refused CONNECT is acted on', async () => {
    const topic = ownTopic()
    const watcher = await gateway.subscriber(version, topic)
    const client = gateway.open(version)
    client.send(connectFrame({ id: 'x'.repeat(2000) }), { cmd: 'publish', topic, payload: 'x' })
    await client.closed
    expect(codeOf(client.history[0])).toBe(version === 5 ? 0x85 : 2)
    expect(await watcher.drain()).toEqual([])
  })

  statement('3.2.0-1', 'packets sent without waiting for CONNACK are answered after it, in order', async () => {
    const [client, topic] = [gateway.open(version), ownTopic()]
    const subscribe = { cmd: 'subscribe', messageId: 1, subscriptions: [{ topic, qos: 0 }] }
    client.send(client.hello({ lasting: true }), subscribe, { cmd: 'publish', topic, payload: 'x' })
    await client.next('publish')
    expect(client.history.map(({ cmd }) => cmd)).toEqual(['connack', 'suback', 'publish'])
  })

  statement('3.1.3-6', 'clients with an empty id are each given their own', async () => {
    const first = await gateway.connect(version, { clientId: '' })
    const second = await gateway.connect(version, { clientId: '' })
    await Promise.all([first.ping(), second.ping()])
    expect([first.connack, second.connack].map(codeOf)).toEqual([0, 0])
  })

  statement('3.1.3-8 | 3.1.3-7', 'only MQTT 5 takes an empty id that asks to resume', async () => {
    const client = gateway.open(version)
    client.send(connectFrame({ id: '', flags: 0 }))
    expect(codeOf(await client.next('connack'))).toBe(version === 5 ? 0 : 2)
  })

  statement('3.1.4-2 | 3.1.4-3', 'a second connection takes the session over', async () => {
    const topic = ownTopic()
    const old = await gateway.subscriber(version, topic, { lasting: true })
    const fresh = await gateway.connect(version, { clientId: old.id, lasting: true })
    await old.closed
    expect(old.inbox).toMatchObject(version === 5 ? [{ cmd: 'disconnect', reasonCode: 0x8e }] : [])
    await fresh.publish(topic, 'mine')
    expect(await fresh.texts()).toEqual(['mine'])
  })

  test('a takeover publishes no will', async () => {
    const topic = ownTopic()
    const watcher = await gateway.subscriber(version, topic)
    const old = await gateway.connect(version, { will: { topic, payload: 'gone' } })
    await gateway.connect(version, { clientId: old.id })
    await old.closed
    expect(await watcher.drain()).toEqual([])
  })

  statement('3.1.2-8 3.1.2-17 | 3.1.2-8 3.1.2-15', 'a lost connection publishes its will, retained', async () => {
    const topic = ownTopic()
    const watcher = await gateway.subscriber(version, topic)
    await (await gateway.connect(version, { will: { topic, payload: 'gone', qos: 2, retain: true } })).vanish()
    expect(await watcher.drain()).toMatchObject([{ text: 'gone', qos: 2, retain: false }])
    expect(await (await gateway.subscriber(version, topic)).drain()).toMatchObject([{ text: 'gone', retain: true }])
  })

  statement('3.1.2-10 3.14.4-3', 'DISCONNECT discards the will, but not the messages just before it', async () => {
    const topic = ownTopic()
    const watcher = await gateway.subscriber(version, topic)
    const client = await gateway.connect(version, { will: { topic, payload: 'gone' } })
    client.send({ cmd: 'publish', topic, payload: 'last', qos: 1, messageId: 1 }, { cmd: 'disconnect' })
    await client.vanish()
    expect(await watcher.texts()).toEqual(['last'])
  })

  statement('3.1.2-24 3.12.4-1 | 3.1.2-22 3.12.4-1', 'silence ends a connection, unless keep-alive is 0', async () => {
    const topic = ownTopic()
    const watcher = await gateway.subscriber(version, topic, { keepalive: 0 })
    const startedMs = performance.now()
    const client = await gateway.connect(version, { keepalive: 1, will: { topic, payload: 'silent' } })
    await client.closed
    expect(performance.now() - startedMs).toBeGreaterThan(1400)
    expect(client.inbox).toMatchObject(version === 5 ? [{ cmd: 'disconnect', reasonCode: 0x8d }] : [])
    await watcher.ping()
    expect(await watcher.texts()).toEqual(['silent'])
  })

  const publishOn = (topic, header = 0x30, id = []) => frame(header, field(topic), id, noProperties)
  for (const [numbers, what, bytes] of [
    ['3.1.0-2', 'a second CONNECT', connectFrame({})],
    ['3.3.1-4', 'PUBLISH at QoS 3', publishOn('a', 0x36, [0, 1])],
    ['3.3.1-2', 'DUP at QoS 0', publishOn('a', 0x38)],
    ['2.3.1-1 | 2.2.1-3', 'PUBLISH with packet id 0', publishOn('a', 0x32, [0, 0])],
    ['3.3.2-2', 'PUBLISH to a wildcard', publishOn('a/+')],
    ['4.7.3-1', 'PUBLISH to an empty topic', publishOn('')],
    ['3.3.2-1', 'a control character in a topic', publishOn('a\x85')],
    ['4.7.3-2', 'NUL in a topic', publishOn('a\0')],
    ['1.5.3-1 | 1.5.4-1', 'a topic that is not UTF-8', publishOn(Buffer.of(0xc0, 0x80))],
    ['1.5.3-1 | 1.5.4-1', 'a filter that is not UTF-8', frame(0x82, [0, 1], noProperties, field([0xff]), [0])],
    ['2.2.2-2 | 2.1.3-1', 'flags on PINGREQ', frame(0xc1)],
    ['2.2.2-2 | 2.1.3-1', 'flags on PUBACK', frame(0x42, [0, 1])],
    ['3.6.1-1', 'wrong flags on PUBREL', frame(0x60, [0, 1])],
    ['3.6.1-1', 'DUP on PUBREL', frame(0x6a, [0, 1])],
    ['3.8.1-1', 'DUP on SUBSCRIBE', frame(0x8a, [0, 1], noProperties, field('a'), [0])],
    ['3.8.1-1', 'wrong flags on SUBSCRIBE', frame(0x80, [0, 1], noProperties, field('a'), [0])],
    ['3.8.3-3 | 3.8.3-2', 'SUBSCRIBE with no filter', frame(0x82, [0, 1], noProperties)],
    ['3.8.3-4 | 3.8.3-5', 'reserved subscription options', frame(0x82, [0, 1], noProperties, field('a'), [0x40])],
    ['3.10.1-1', 'wrong flags on UNSUBSCRIBE', frame(0xa0, [0, 1], noProperties, field('a'))],
    ['3.10.3-2', 'UNSUBSCRIBE with no filter', frame(0xa2, [0, 1], noProperties)],
    ['3.14.1-1', 'flags on DISCONNECT', frame(0xe1)],
    ['4.8.0-1 | 4.13.1-1', 'a packet that only servers send', frame(0xd0)],
    ['4.8.0-1 | 4.13.1-1', 'a length of five bytes', Buffer.of(0x30, 255, 255, 255, 255, 1)],
    ['4.8.0-1 | 3.2.2-15', 'a declared length over the limit', Buffer.of(0x30, 255, 255, 255, 127)],
  ]) {
    statement(numbers, `${what} closes the connection and publishes the will`, async () => {
      const topic = ownTopic()
      const watcher = await gateway.subscriber(version, topic)
      const client = await gateway.connect(version, { will: { topic, payload: 'gone' } })
      client.send(bytes)
      expect((await watcher.next('publish')).text).toBe('gone')
      await client.closed
      const explained = { cmd: 'disconnect', properties: { reasonString: expect.stringMatching(/\w/) } }
      expect(client.inbox).toMatchObject(version === 5 ? [explained] : [])
    })
  }
})

function olderVersions() {
  test('MQTT 3.1, 3.1.1 and 5 are served side by side', async () => {
    const topic = ownTopic()
    const hellos = [{ protocolVersion: 3, protocolId: 'MQIsdp' }, { protocolVersion: 4 }, { protocolVersion: 5 }]
    const clients = await Promise.all(hellos.map((hello) => gateway.subscriber(hello.protocolVersion, topic, hello)))
    for (const client of clients) await client.publish(topic, `from ${client.version}`)
    for (const client of clients) expect(await client.texts()).toEqual(['from 3', 'from 4', 'from 5'])
  })

  test('MQTT 3.1 may mark any request as a repeat, and is not told of a session that is present', async () => {
    const hello = { protocolVersion: 3, protocolId: 'MQIsdp', clientId: ownTopic().padEnd(40, 'x'), clean: false }
    await (await gateway.connect(3, hello)).vanish()
    const client = await gateway.connect(3, hello)
    client.send(frame(0x6a, [0, 1]), frame(0x8a, [0, 2], field('a'), [1]), frame(0xaa, [0, 3], field('a')))
    await client.next('unsuback')
    expect(client.history).toMatchObject([
      { cmd: 'connack', returnCode: 0, sessionPresent: false },
      { cmd: 'pubcomp', messageId: 1 },
      { cmd: 'suback', messageId: 2, granted: [1] },
      { cmd: 'unsuback', messageId: 3 },
    ])
  })
}

olderVersions()
onAedes(olderVersions)
