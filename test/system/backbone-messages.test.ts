import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { decodePost } from '../../gateway/transport/nats/bodies.ts'
import { subjectsFor } from '../../gateway/transport/nats/channels.ts'
import { eventually } from '../support/gateway-process.ts'
import { sharedChain, subscriberAt, withNats } from '../support/nats.ts'
import { firstFault, publishAt, upTo } from '../support/roaming-handset.ts'
import { publishSteadily } from '../support/steady-publisher.ts'
import { stockClient } from '../support/stock-client.ts'
import { addUser } from '../support/user-command.ts'

const chain = sharedChain({
  oak: {},
  elm: { site: { places: { oak: {} } } },
  ash: { export: ['open/#', 'load/#', 'waypost/sighting/#'] },
})
const expectTexts = (client, texts) => eventually(() => expect(client.texts()).toEqual(texts))

function storedIn(stream) {
  return withNats([chain.nats], async ({ streams }) => {
    const { state } = await streams.info(stream)
    const messages = await Promise.all(upTo(state.last_seq).map((at) => streams.getMessage(stream, { seq: at + 1 })))
    return messages.filter(Boolean).map(({ data }) => Buffer.from(data))
  })
}

/** Resolves once all that the site has published is in the stream. */
async function flush(site) {
  const topic = `open/flush/${performance.now()}`
  const client = await subscriberAt(site === chain.elm ? chain.oak : chain.elm, [topic])
  await publishAt(site, topic, ['flushed'])
  await expectTexts(client, ['flushed'])
  await client.endAsync()
}

test('only what `export` lists leaves, and sightings and secrets never do', async () => {
  const { oak, elm, ash } = chain
  const desk = await subscriberAt(elm, ['open/door', 'closed/#'])
  const login = await addUser(oak, 'night-matron', 'admin')
  const matron = await stockClient(oak.url, login)
  await matron.subscribeAsync(['waypost/sighting/#', '$me/notices'])
  await matron.publishAsync('$where/x/refused', 'brings a notice')
  const sighting = JSON.stringify({ address: 'c4:7c:8d:6a:10:07', rssi: -58 })
  for (const site of [oak, ash]) await publishAt(site, 'waypost/sighting/lounge', [sighting], { qos: 1 })
  await eventually(() => expect(matron.received).toHaveLength(2))
  await publishAt(ash, 'closed/door', ['stays'], { retain: true })
  await publishAt(ash, 'open/door', ['leaves'])
  await expectTexts(desk, ['leaves'])
  await flush(oak)

  const bodies = [...(await storedIn('WAYPOST')), ...(await storedIn('WAYPOST_RETAINED'))]
  // Decoding refuses a sighting or a private topic.
  const entries = bodies.map((body) => decodePost(body, 0, () => true))
  const topicsFrom = (name) => entries.filter(({ origin }) => origin.startsWith(name)).map(({ topic }) => topic)
  expect(topicsFrom('ash')).toEqual(['open/door'])
  expect(topicsFrom('oak').filter((topic) => !/^(open\/flush|waypost\/gateway)\//.test(topic))).toEqual([])
  const text = entries.map(({ payload }) => Buffer.from(payload)).join() + bodies.join()
  expect(text).toContain('leaves')
  for (const secret of [login.password, login.username, 'c4:7c']) expect(text).not.toContain(secret)
})

test('a site consumes the channels that it has subscribers for, and no longer', async () => {
  const consumed = () =>
    withNats([chain.nats], async ({ consumers }) =>
      (await consumers.list('WAYPOST').next()).map(({ config }) => config.filter_subject).sort(),
    )
  const expectChannels = (topics) =>
    eventually(async () =>
      expect(await consumed()).toEqual(
        subjectsFor(
          topics.map((topic) => ({ topic })),
          [],
        ),
      ),
    )
  await expectChannels([])
  const desk = await subscriberAt(chain.elm, ['lift/#', 'lift/2', '$where/value > 1/boiler/+'])
  await expectChannels(['lift/#', 'boiler/+'])
  await desk.unsubscribeAsync('lift/#')
  await expectChannels(['lift/2', 'boiler/+'])
  await desk.endAsync()
  await expectChannels([])
})

test('content and place are matched across sites', async () => {
  const filters = ['$where/value > 8/fridge', '$near/oak/call', '$near/500m@51.5,-0.12/van']
  const desk = await subscriberAt(chain.elm, filters)
  await publishAt(chain.oak, 'fridge', [4, 9])
  for (const place of ['ash.ground.hall', 'oak.ground.hall']) await publishAt(chain.oak, `$at/${place}/call`, [place])
  await publishAt(chain.oak, 'call', ['nowhere'])
  for (const point of ['51.6,-0.12', '51.501,-0.12']) await publishAt(chain.oak, `$at/${point}/van`, [point])
  await expectTexts(desk, ['9', 'oak.ground.hall', '51.501,-0.12'])
})

test('retained messages cross, and so do their replacing and their clearing', async () => {
  const { oak, elm, ash } = chain
  const retainedAt = async (site) => {
    const client = await subscriberAt(site, ['mode/#'])
    await client.caughtUp()
    await client.endAsync()
    return client.received.map(({ topic, text, retain }) => `${topic} ${text} ${retain}`).sort()
  }
  const retain = async (site, topic, text) => {
    await publishAt(site, topic, [text], { retain: true })
    await flush(site)
  }
  await retain(oak, 'mode', 'day')
  await retain(oak, 'mode/heating', 'on')
  await retain(oak, 'mode/lights', 'on')
  expect(await retainedAt(elm)).toEqual(['mode day true', 'mode/heating on true', 'mode/lights on true'])

  // While no other site subscribes.
  await retain(oak, 'mode', 'night')
  await retain(oak, 'mode/heating', '')
  for (const site of [ash, elm, oak])
    expect(await retainedAt(site), site.name).toEqual(['mode night true', 'mode/lights on true'])

  const watcher = await subscriberAt(oak, ['mode/lights'])
  await retain(elm, 'mode/lights', '')
  await expectTexts(watcher, ['on', ''])
  for (const site of [ash, elm]) expect(await retainedAt(site), site.name).toEqual(['mode night true'])
  // No other site can change what a site has retained itself.
  expect(await retainedAt(oak)).toEqual(['mode night true', 'mode/lights on true'])
})

test('$past by count and by age comes from other sites', async () => {
  const { oak, elm } = chain
  await publishAt(oak, 'door/front', upTo(20))
  await flush(oak)
  const cutMs = performance.now() + 500
  await sleep(2500)
  await publishAt(oak, 'door/front', [20, 21])
  await flush(oak)
  const byAge = await subscriberAt(elm, [`$past/${Math.round(performance.now() - cutMs)}ms/door/#`])
  const byCount = await subscriberAt(elm, ['$past/4/door/#'])
  await publishAt(oak, 'door/front', [22])
  await expectTexts(byAge, ['20', '21', '22'])
  await expectTexts(byCount, ['18', '19', '20', '21', '22'])
})

test('$past turns live under load with no gap or repeat', async () => {
  const publisher = await publishSteadily(chain.oak, ['tick/a', 'tick/b'])
  const desks = []
  for (const [index, bound] of ['10', '1h', '10', '1h'].entries()) {
    await eventually(() => expect(publisher.count).toBeGreaterThan(40 * (index + 1)))
    desks.push([bound, await subscriberAt(index < 2 ? chain.elm : chain.ash, [`$past/${bound}/tick/#`])])
  }
  const count = await publisher.stop()
  for (const [bound, desk] of desks) {
    await eventually(() => expect(desk.texts().at(-1)).toBe(String(count - 1)))
    const numbers = desk.texts().map(Number)
    const first = bound === '1h' ? 0 : numbers[0]
    expect(numbers.length).toBeGreaterThanOrEqual(10)
    expect(
      firstFault(
        numbers.map((number) => number - first),
        count - first,
      ),
      bound,
    ).toBeUndefined()
  }
})

test("three sites publish hard at once, and each one's order is kept", async () => {
  const sites = [chain.oak, chain.elm, chain.ash]
  const desks = await Promise.all(sites.map((site) => subscriberAt(site, ['load/0/#', 'load/1/#'])))
  const count = 1500
  await Promise.all(
    sites.map(async ({ url, name }) => {
      const client = await stockClient(url)
      await Promise.all(upTo(count).map((at) => client.publishAsync(`load/${at % 2}/${name}`, String(at), { qos: 1 })))
    }),
  )
  for (const desk of desks) {
    await eventually(() => expect(desk.received.length).toBeGreaterThanOrEqual(3 * count), 60_000)
    for (const { name } of sites) expect(firstFault(desk.texts(name).map(Number), count), name).toBeUndefined()
    expect(desk.texts('notices')).toEqual([])
  }
})
