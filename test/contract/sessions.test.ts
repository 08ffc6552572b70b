import { describe, expect, test } from 'vitest'
import { ownTopic } from '../support/shared-gateway.ts'
import { contractGateway, inBothVersions } from './versions.ts'

const gateway = contractGateway()

inBothVersions((version, statement) => {
  const resume = ({ id }, hello?) => gateway.connect(version, { clientId: id, lasting: true, ...hello })

  statement('3.1.2-4 3.1.2-5 3.2.2-2 3.2.0-1 | 3.1.2-5 3.2.2-3 3.2.0-1', 'a backlog follows CONNACK', async () => {
    const [topic, publisher] = [ownTopic(), await gateway.connect(version)]
    const away = await gateway.subscriber(version, topic, { lasting: true })
    expect(away.connack.sessionPresent).toBe(false)
    await away.disconnect()
    for (const qos of [1, 2]) await publisher.publish(topic, `${qos}`, { qos })
    const back = await resume(away)
    expect(await back.drain()).toMatchObject([1, 2].map((qos) => ({ text: `${qos}`, qos, dup: false })))
    expect(back.history[0]).toMatchObject({ cmd: 'connack', sessionPresent: true })
  })

  statement('4.6.0-6', 'live messages do not overtake the backlog', async () => {
    const [topic, publisher] = [ownTopic(), await gateway.connect(version)]
    const away = await gateway.subscriber(version, topic, { lasting: true })
    await away.disconnect()
    const texts = Array.from({ length: 1500 }, (_, index) => `${index}`)
    publisher.send(
      ...texts.map((payload, index) => ({ cmd: 'publish', topic, payload, qos: 1, messageId: index + 100 })),
    )
    await publisher.next('puback', ({ messageId }) => messageId === 1599)
    const [back] = await Promise.all([resume(away), publisher.publish(topic, 'live')])
    expect(await back.texts()).toEqual([...texts, 'live'])
  })

  statement('3.1.2-6 3.2.2-1 | 3.1.2-4 3.2.2-2', 'a clean start discards the session', async () => {
    const topic = ownTopic()
    const away = await gateway.subscriber(version, topic, { lasting: true })
    await away.disconnect()
    const clean = await gateway.connect(version, { clientId: away.id })
    await clean.publish(topic, 'x')
    expect([clean.connack.sessionPresent, await clean.drain()]).toEqual([false, []])
    await clean.disconnect()
    expect((await resume(away)).connack.sessionPresent).toBe(false)
  })

  statement('4.4.0-1 3.3.1-1', 'what was in flight is sent again, with its packet ids', async () => {
    const topic = ownTopic()
    const away = await gateway.subscriber(version, topic, { lasting: true, acknowledging: false })
    for (const qos of [2, 1, 2]) await away.publish(topic, '', { qos })
    const [released, ...unanswered] = await away.take(3)
    away.send({ cmd: 'pubrec', messageId: released.messageId })
    await away.next('pubrel')
    await away.disconnect()
    const back = await resume(away)
    expect(await back.drain()).toMatchObject(unanswered.map(({ qos, messageId }) => ({ qos, messageId, dup: true })))
    const first = back.history.find(({ cmd }) => cmd === 'pubrel' || cmd === 'publish')
    expect(first).toMatchObject({ cmd: 'pubrel', messageId: released.messageId })
    await back.disconnect()
    expect(await (await resume(away)).drain()).toEqual([])
  })

  statement('4.3.3-2 | 4.3.3-10', 'a QoS 2 message repeated on a new connection is delivered once', async () => {
    const topic = ownTopic()
    const watcher = await gateway.subscriber(version, topic)
    const message = { cmd: 'publish', topic, payload: 'once', qos: 2, messageId: 5 }
    const first = await gateway.connect(version, { lasting: true })
    first.send(message)
    await first.next('pubrec')
    await first.vanish()
    const second = await resume(first)
    second.send({ ...message, dup: true })
    await second.next('pubrec')
    expect(await watcher.texts()).toEqual(['once'])
  })
})

describe.each([
  [4, 5],
  [5, 4],
])('a session made at protocol level %i', (before, after) => {
  test(`resumes at level ${after}, with what was in flight and what waited`, async () => {
    const [topic, publisher] = [ownTopic(), await gateway.connect(5)]
    const away = await gateway.subscriber(before, `$where/value > 1/${topic}`, { lasting: true, acknowledging: false })
    const options = { qos: 2, properties: { contentType: 'text/plain' } }
    await publisher.publish(topic, '2', options)
    const { messageId } = await away.next('publish')
    await away.vanish()
    for (const text of ['1', '3']) await publisher.publish(topic, text, options)
    const back = await gateway.connect(after, { clientId: away.id, lasting: true })
    const messages = await back.drain()
    expect(back.connack.sessionPresent).toBe(true)
    expect(messages).toMatchObject([{ text: '2', dup: true, messageId }, { text: '3' }])
    expect(messages[0].properties?.contentType).toBe(after === 5 ? 'text/plain' : undefined)
  })
})
