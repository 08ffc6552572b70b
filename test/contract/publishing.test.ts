import { expect, test } from 'vitest'
import { ownTopic } from '../support/shared-gateway.ts'
import { contractGateway, inBothVersions } from './versions.ts'

const gateway = contractGateway()

inBothVersions((version, statement) => {
  for (const granted of [0, 1, 2]) {
    statement('3.3.4-1 3.8.4-6 | 3.3.4-1 3.8.4-8', `delivery is at QoS ${granted} at most`, async () => {
      const topic = ownTopic()
      const client = await gateway.subscriber(version, topic, {}, { qos: granted })
      await Promise.all([0, 1, 2].map((qos) => client.publish(topic, `${qos}`, { qos })))
      expect(await client.drain()).toMatchObject(
        [0, 1, 2].map((qos) => ({ text: `${qos}`, qos: Math.min(qos, granted), dup: false })),
      )
    })
  }

  statement('4.3.3-2 | 4.3.3-10 4.3.3-12', 'a QoS 2 packet id is a repeat until it is released', async () => {
    const topic = ownTopic()
    const client = await gateway.subscriber(version, topic, {}, { qos: 0 })
    const message = (payload, dup) => ({ cmd: 'publish', topic, payload, qos: 2, messageId: 900, dup })
    client.send(message('one', false), message('one', true), { cmd: 'pubrel', messageId: 900 })
    await client.next('pubcomp')
    client.send(message('two', true))
    for (let count = 0; count < 3; count++) await client.next('pubrec')
    expect(await client.drain()).toMatchObject([{ text: 'one' }, { text: 'two', dup: false }])
  })

  statement('4.3.3-2 | 4.3.3-11', 'PUBREL for an unknown packet id is still completed', async () => {
    const client = await gateway.connect(version)
    client.send({ cmd: 'pubrel', messageId: 7 })
    expect(await client.next('pubcomp')).toMatchObject({ messageId: 7, ...(version === 5 && { reasonCode: 0x92 }) })
  })

  statement('4.6.0-2 4.6.0-6', 'a burst is acknowledged and delivered in order', async () => {
    const topic = ownTopic()
    const [watcher, client] = [await gateway.subscriber(version, topic), await gateway.connect(version)]
    const ids = Array.from({ length: 300 }, (_, index) => index + 1)
    client.send(...ids.map((messageId) => ({ cmd: 'publish', topic, payload: `${messageId}`, qos: 1, messageId })))
    await client.next('puback', ({ messageId }) => messageId === 300)
    expect(client.history.slice(1).map(({ messageId }) => messageId)).toEqual(ids)
    expect(await watcher.texts()).toEqual(ids.map(String))
  })

  statement('1.5.3-3 | 1.5.4-3', 'topics and payloads pass byte for byte', async () => {
    const [topic, payload] = [`\ufeff${ownTopic()}/ é/😀/\ufffd`, Buffer.alloc(200_000, Buffer.of(0, 255, 128))]
    const client = await gateway.subscriber(version, topic)
    await client.publish(topic, payload)
    const messages = await client.drain()
    expect(messages.map((message) => [message.topic, message.payload.equals(payload)])).toEqual([[topic, true]])
  })

  statement('4.7.3-4', 'filters match level by level, and by case', async () => {
    const root = ownTopic()
    const topics = ['a', 'a/', 'a/b', 'a/b/c', 'A/b', '/b']
    const expected = { 'a/#': topics.slice(0, 4), 'a/+': ['a/', 'a/b'], '+/b': ['a/b', 'A/b', '/b'], '+': ['a'] }
    const filters = Object.keys(expected)
    const clients = await Promise.all(filters.map((filter) => gateway.subscriber(version, `${root}/${filter}`)))
    for (const topic of topics) await clients[0].publish(`${root}/${topic}`, topic)
    expect(await Promise.all(clients.map((client) => client.texts()))).toEqual(Object.values(expected))
  })

  statement('4.7.2-1', 'a topic that starts with $ is accepted, and matches no leading wildcard', async () => {
    const level = ownTopic()
    const wild = await gateway.subscriber(version, `+/${level}`)
    const exact = await gateway.subscriber(version, `$Own/${level}`)
    expect(await wild.publish(`$Own/${level}`, 'x')).toMatchObject({ length: 2 })
    expect([await wild.texts(), await exact.texts()]).toEqual([[], ['x']])
  })

  statement(
    '3.8.4-2 3.9.3-1 4.7.1-2 4.7.1-3 | 3.8.4-2 3.9.3-1 4.7.1-1 4.7.1-2',
    'SUBACK answers each filter in order, and a bad one fails alone',
    async () => {
      const [client, topic] = [await gateway.connect(version), ownTopic()]
      const subscriptions = [`${topic}/a`, 'a/#/b', topic, 'a+', topic].map((topic, index) => ({
        topic,
        qos: index % 3,
      }))
      client.send({ cmd: 'subscribe', messageId: 77, subscriptions })
      const bad = version === 5 ? 0x8f : 0x80
      expect(await client.next('suback')).toMatchObject({ messageId: 77, granted: [0, bad, 2, bad, 1] })
    },
  )

  statement('3.3.5-1 | 3.3.4-2', 'overlapping subscriptions give one message, at the highest QoS', async () => {
    const root = ownTopic()
    const client = await gateway.subscriber(version, `${root}/#`)
    await client.subscribe(`${root}/+`, { qos: 1 })
    await client.publish(`${root}/a`, 'x', { qos: 2 })
    expect(await client.drain()).toMatchObject([{ qos: 2 }])
  })

  statement('3.8.4-3 | 3.8.4-3 3.8.4-4', 'subscribing again replaces, and sends retained messages again', async () => {
    const topic = ownTopic()
    const client = await gateway.subscriber(version, topic)
    await client.publish(topic, 'kept', { qos: 2, retain: true })
    expect(await client.drain()).toMatchObject([{ qos: 2, retain: false }])
    await client.subscribe(topic, { qos: 1 })
    await client.publish(topic, 'live', { qos: 2 })
    expect(await client.drain()).toMatchObject([
      { text: 'kept', qos: 1, retain: true },
      { text: 'live', qos: 1 },
    ])
  })

  statement('3.10.4-1 3.10.4-2 3.10.4-5', 'UNSUBSCRIBE removes only the filter spelt the same', async () => {
    const root = ownTopic()
    const client = await gateway.subscriber(version, `${root}/a`)
    await client.subscribe(`${root}/b`)
    const { granted } = await client.unsubscribe(`${root}/a`, `${root}/+`)
    expect(granted).toEqual(version === 5 ? [0, 0x11] : undefined)
    for (const level of 'ab') await client.publish(`${root}/${level}`, level)
    expect(await client.texts()).toEqual(['b'])
  })

  statement('3.3.1-5 3.3.1-6 3.3.1-8 3.3.1-12 | 3.3.1-5 3.3.1-8 3.3.1-9', 'the last retained is kept', async () => {
    const [client, root] = [await gateway.connect(version), ownTopic()]
    for (const qos of [0, 1, 2]) {
      await client.publish(`${root}/${qos}`, 'old', { retain: true })
      await client.publish(`${root}/${qos}`, 'new', { qos, retain: true })
      await client.publish(`${root}/${qos}`, 'passing')
    }
    await client.subscribe(`${root}/+`)
    const messages = (await client.drain()).sort((a, b) => a.qos - b.qos)
    expect(messages).toMatchObject(
      [0, 1, 2].map((qos) => ({ topic: `${root}/${qos}`, text: 'new', qos, retain: true })),
    )
  })

  statement('3.3.1-10 3.3.1-11 | 3.3.1-6 3.3.1-7', 'an empty retained message is delivered, and clears', async () => {
    const root = ownTopic()
    const client = await gateway.subscriber(version, `${root}/+`)
    for (const qos of [0, 1, 2]) {
      await client.publish(`${root}/${qos}`, 'x', { retain: true })
      await client.publish(`${root}/${qos}`, '', { qos, retain: true })
    }
    expect(await client.texts()).toEqual(['x', '', 'x', '', 'x', ''])
    expect(await (await gateway.subscriber(version, `${root}/+`)).drain()).toEqual([])
  })

  test("a client that tries to clear the gateway's own retained topics stays connected", async () => {
    const client = await gateway.subscriber(version, '#', {}, { qos: 0 })
    const { topic } = await client.next('publish', (message) => message.topic.startsWith('waypost/'))
    await client.publish(topic, '', { qos: 0, retain: true })
    await client.ping()
    expect(client.history.map(({ cmd }) => cmd)).not.toContain('disconnect')
  })
})
