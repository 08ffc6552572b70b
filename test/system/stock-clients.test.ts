import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { describe, expect, onTestFinished, test } from 'vitest'
import { eventually, startGateway } from '../support/gateway-process.ts'
import { counted, field, frame, PacketClient, userProperty } from '../support/packet-client.ts'
import { stockClient } from '../support/stock-client.ts'

const site = { places: { 'home.hall': {}, 'home.kitchen': {} } }
const FILTER = '$near/home.kitchen/$where/temperature > 8/fridge/#'
const WARM = '{"temperature":9}'
const PUBLICATIONS = [
  ['$at/home.hall/fridge/1', WARM],
  ['$at/home.kitchen/fridge/2', '{"temperature":4}'],
  ['$at/home.kitchen/fridge/3', WARM],
]
const MATCH = { topic: FILTER.replace('#', '3'), text: WARM }
const ENVELOPE = { origin: 'hall', time: expect.stringMatching(/^\d{4}-.*Z$/), location: 'home.kitchen' }

async function run(command, args) {
  const running = promisify(execFile)(command, args.map(String), { timeout: 30_000 })
  onTestFinished(() => void running.child.kill())
  return (await running).stdout
}

function mosquittoTools({ port }, version) {
  const common = ['-h', '127.0.0.1', '-p', port, '-V', version === 5 ? '5' : '311', '-q', 1]
  return {
    pub: (...args) => run('mosquitto_pub', [...common, ...args]),
    /** On a session that lasts, so that `-E` can subscribe before anything is published. */
    sub: (id, ...args) => run('mosquitto_sub', [...common, '-c', '-i', id, ...args]),
  }
}

describe.each([4, 5])('at protocol level %i', (version) => {
  test('mosquitto_sub gets through prefixes what mosquitto_pub sent while it was away', async () => {
    const { pub, sub } = mosquittoTools(await startGateway({ site }), version)
    await sub('handset', '-t', FILTER, '-E')
    for (const [topic, payload] of PUBLICATIONS) await pub('-t', topic, '-m', payload)
    const message = JSON.parse(await sub('handset', '-t', FILTER, '-C', 1, '-F', '%j'))
    expect({ topic: message.topic, text: message.payload }).toEqual(MATCH)
    expect(message.properties?.['user-properties']).toEqual(version === 5 ? ENVELOPE : undefined)
  })

  test('mosquitto_sub takes from a $share group', async () => {
    const { pub, sub } = mosquittoTools(await startGateway(), version)
    const filter = '$share/workers/$where/value > 1/jobs'
    await sub('first', '-t', filter, '-E')
    for (const job of [1, 2, 3]) await pub('-t', 'jobs', '-m', job)
    expect(await sub('second', '-t', filter, '-C', 2)).toBe('2\n3\n')
  })

  test('no publisher can send text that makes mosquitto_sub give up', async () => {
    const gateway = await startGateway()
    const { pub, sub } = mosquittoTools(gateway, version)
    await sub('reader', '-t', 'a/#', '-E')
    for (const character of ['\n', '\x7f', '\x85', '\ufdd0', '\uffff', '\u{1fffe}']) {
      for (const [topic, property] of [
        [`a/${character}`, []],
        ['a/b', userProperty('note', character)],
      ]) {
        const publisher = await new PacketClient(gateway.port, 5).connect()
        publisher.send(frame(0x32, field(topic), [0, 1], counted(property), 'bad'))
        await publisher.disconnect()
      }
    }
    await pub('-t', 'a/b', '-m', 'good')
    expect(await sub('reader', '-t', 'a/#', '-C', 1, '-W', 5)).toBe('good\n')
  })

  test("paho-mqtt routes a prefixed message to the filter's own callback", async () => {
    const { port } = await startGateway({ site })
    const args = ['test/system/paho-client.py', port, version, FILTER, JSON.stringify(PUBLICATIONS)]
    expect(JSON.parse(await run('/usr/bin/python3', args))).toEqual([
      { ...MATCH, properties: version === 5 ? ENVELOPE : {} },
    ])
  })

  test('MQTT.js over WebSocket follows its own location', async () => {
    const listen = ['mqtt://127.0.0.1:0', 'ws://127.0.0.1:0']
    const gateway = await startGateway({ site, config: { mqtt: { listen } } })
    const client = await stockClient(gateway.urls[1], { protocolVersion: version })
    const nearMe = (text) => text.replace('home.kitchen', 'room@myLoc')
    await client.publishAsync('$me/location', '{"place":"home.kitchen"}', { qos: 1 })
    await client.subscribeAsync(nearMe(FILTER), { qos: 1 })
    for (const [topic, payload] of PUBLICATIONS) await mosquittoTools(gateway, version).pub('-t', topic, '-m', payload)
    await eventually(() => expect(client.received).toMatchObject([{ topic: nearMe(MATCH.topic), text: WARM }]))
    expect({ ...client.received[0].properties?.userProperties }).toEqual(version === 5 ? ENVELOPE : {})
  })
})
