import { expect, test } from 'vitest'
import { eventually } from '../support/gateway-process.ts'
import { ownTopic } from '../support/shared-gateway.ts'
import { contractGateway, onAedes, statement } from './versions.ts'

const gateway = contractGateway({ site: { places: { 'home.hall': {}, depot: {} } } })
const textsOf = (messages) => messages.map(({ text }) => text)
const waiting = (client) => textsOf(client.inbox.filter(({ cmd }) => cmd === 'publish'))

async function publish(topic, texts, options?) {
  const publisher = await gateway.connect(5)
  for (const text of texts) await publisher.publish(topic, text, options)
}

// MQTT 3.1.1 has no shared subscriptions of its own, so it is held to the statements of MQTT 5.
function groupStatements(version) {
  const level = `at level ${version}`
  const member = (topic, hello?, options?) => gateway.subscriber(version, `$share/g/${topic}`, hello, options)
  const resume = ({ id }) => gateway.connect(version, { clientId: id, lasting: true })

  statement('4.8.2-1 4.8.2-2', `${level}, a group needs a plain name and a filter`, async () => {
    const client = await gateway.connect(version)
    for (const filter of ['$share//a', '$share/g', '$share/g/', '$share/+/a', '$share/g#/a', '$share/g/$me/notices']) {
      expect((await client.subscribe(filter)).granted, filter).toEqual([version === 5 ? 0x8f : 0x80])
    }
  })

  statement('4.8.2-3', `${level}, members take turns, each at its own QoS`, async () => {
    const topic = ownTopic()
    const members = [await member(topic, {}, { qos: 0 }), await member(topic, {}, { qos: 2 })]
    const others = [await gateway.subscriber(version, `$share/h/${topic}`), await gateway.subscriber(version, topic)]
    await publish(topic, 'abcd', { qos: 2 })
    expect(await members[0].take(2)).toMatchObject([...'ac'].map((text) => ({ topic, text, qos: 0 })))
    expect(await members[1].take(2)).toMatchObject([...'bd'].map((text) => ({ topic, text, qos: 2 })))
    for (const other of others) expect(textsOf(await other.take(4))).toEqual([...'abcd'])
    for (const client of [...members, ...others]) expect(await client.drain()).toEqual([])
  })

  test.concurrent(`${level}, a group takes prefixes, and gets no retained messages`, async () => {
    const topic = ownTopic()
    await publish(`$at/home.hall/${topic}`, '7', { retain: true })
    const filter = `$near/home/$where/value > 5/${topic}`
    const client = await member(filter)
    await publish(`$at/depot/${topic}`, '8')
    await publish(`$at/home.hall/${topic}`, '19')
    expect(await client.take(1)).toMatchObject([{ topic: filter, text: '9' }])
    expect(await client.drain()).toEqual([])
  })

  test.concurrent(`${level}, an absent member is passed over, and the first one back gets what waited`, async () => {
    const topic = ownTopic()
    const [absent, present] = [await member(topic, { lasting: true }), await member(topic, { lasting: true })]
    await absent.disconnect()
    await publish(topic, 'ab')
    expect(textsOf(await present.take(2))).toEqual([...'ab'])
    await present.disconnect()
    await publish(topic, 'cd')
    expect(textsOf(await (await resume(absent)).take(2))).toEqual([...'cd'])
    expect(await (await resume(present)).drain()).toEqual([])
  })

  test.concurrent(`${level}, a group ends with its last member`, async () => {
    const topic = ownTopic()
    const client = await member(topic, { lasting: true })
    await client.unsubscribe(`$share/g/${topic}`)
    await publish(topic, 'a')
    await client.subscribe(`$share/g/${topic}`)
    await publish(topic, 'b')
    expect(textsOf(await client.take(1))).toEqual(['b'])
  })

  statement('4.8.2-5', `${level}, a member that ends passes on its QoS 1 messages, but not QoS 2`, async () => {
    const topic = ownTopic()
    const ending = await member(topic, { acknowledging: false })
    await publish(topic, '2', { qos: 2 })
    await publish(topic, '1', { qos: 1 })
    await ending.take(2)
    const heir = await member(topic)
    await ending.vanish()
    expect(await heir.drain()).toMatchObject([{ text: '1', qos: 1 }])
  })

  statement('4.8.2-4', `${level}, QoS 2 in flight is completed with the member that had it`, async () => {
    const topic = ownTopic()
    const away = await member(topic, { lasting: true, acknowledging: false })
    const other = await member(topic)
    await publish(topic, 'a', { qos: 2 })
    const { messageId } = await away.next('publish')
    await away.vanish()
    expect(await (await resume(away)).drain()).toMatchObject([{ text: 'a', messageId, dup: true }])
    expect(await other.drain()).toEqual([])
  })
}

groupStatements(4)
groupStatements(5)
onAedes(() => groupStatements(4))

statement('4.8.2-6', 'a message that a member refuses goes to nobody else', async () => {
  const topic = ownTopic()
  const refusing = await gateway.subscriber(5, `$share/g/${topic}`, { acknowledging: false })
  const other = await gateway.subscriber(5, `$share/g/${topic}`)
  await publish(topic, 'a')
  refusing.send({ cmd: 'puback', messageId: (await refusing.next('publish')).messageId, reasonCode: 0x80 })
  await refusing.disconnect()
  expect(await other.drain()).toEqual([])
})

test('a member whose Receive Maximum is used up is passed over', async () => {
  const topic = ownTopic()
  const hello = { acknowledging: false, properties: { receiveMaximum: 1 } }
  const busy = await gateway.subscriber(5, `$share/g/${topic}`, hello)
  const free = await gateway.subscriber(5, `$share/g/${topic}`)
  await publish(topic, 'abcde')
  await eventually(() => expect(waiting(free)).toContain('e'))
  expect([waiting(busy), waiting(free)]).toEqual([['a'], [...'bcde']])
})

test.each(['SIGTERM', 'SIGKILL'])('a group keeps what waited and what was in flight through %s', async (signal) => {
  const topic = ownTopic()
  const away = await gateway.subscriber(5, `$share/g/$where/value > 0/${topic}`, {
    lasting: true,
    acknowledging: false,
  })
  await publish(topic, '1', { qos: 2 })
  await away.next('publish')
  await away.vanish()
  await publish(topic, '203', { qos: 2 })
  await gateway.process.stop(signal)
  await gateway.process.start()
  await publish(topic, '4')
  const back = await gateway.connect(4, { clientId: away.id, lasting: true })
  expect(textsOf(await back.take(4))).toEqual([...'1234'])
  expect(await back.drain()).toEqual([])
})
