import { readFileSync } from 'node:fs'
import { gunzipSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { layoutIn, subjectsOf } from '../../gateway/transport/nats/layout.ts'
import { parcelsKey } from '../../gateway/transport/nats/subjects.ts'
import { eventually } from '../support/gateway-process.ts'
import { startNats, startSite, subscriberAt, withNats } from '../support/nats.ts'
import { persistent, publishAt } from '../support/roaming-handset.ts'
import { stockClient } from '../support/stock-client.ts'

const BUCKET = 'KV_waypost-sessions'
const PARKED = `$KV.waypost-sessions.${parcelsKey({ id: 'parked' })}`
const OPEN = '{"open":true}'

/**
 * The streams and bucket as three gateways of 0.1.0 left them. The client `parked` subscribed to `job/#` at oak, and to
 * `$where/open = true/door/#` at ash. Both have handed their versions in for elm, which is off. Elm also has `listed`.
 */
async function clusterOfRelease() {
  const nats = await startNats()
  const streams = JSON.parse(gunzipSync(readFileSync('test/transport/cluster-0.1.0.json.gz')))
  await withNats([nats], async (manager) => {
    for (const { config, messages } of streams) {
      await manager.streams.add(config)
      for (const [subject, body] of messages) await manager.jetstream().publish(subject, Buffer.from(body, 'base64'))
    }
  })
  return nats
}

const parkedAt = (nats) =>
  withNats([nats], async ({ streams }) => (await streams.getMessage(BUCKET, { last_by_subj: PARKED })).data)

test('the messages that 0.1.0 has left in a cluster are read, and a session that it has only listed starts anew', async () => {
  const fir = await startSite('fir', [await clusterOfRelease()])

  const desk = await subscriberAt(fir, ['state/#', '$past/5/job/#'])
  const listed = await stockClient(fir.url, persistent('listed'))

  await eventually(() => expect(desk.texts().sort()).toEqual(['before it subscribed', 'job 1', 'job 2', 'on']))
  expect(listed.connack.sessionPresent).toBe(false)
  expect(fir.log).not.toMatch(/malformed|fault in the gateway/)
})

test('the versions of a session that 0.1.0 has parked in the bucket are taken in once, and roam on', async () => {
  const nats = await clusterOfRelease()
  const [fir, yew] = await Promise.all([startSite('fir', [nats]), startSite('yew', [nats])])

  const first = await stockClient(fir.url, persistent('parked'))
  expect(first.connack.sessionPresent).toBe(true)
  await publishAt(yew, 'job/a', ['job 3'])
  await eventually(() => expect(first.texts().sort()).toEqual(['job 1', 'job 2', 'job 3', OPEN]))
  expect(first.texts().filter((text) => text !== OPEN)).toEqual(['job 1', 'job 2', 'job 3'])
  await eventually(async () => expect(await parkedAt(nats)).toHaveLength(0))
  await first.unsubscribeAsync('nothing')
  await first.endAsync()

  await publishAt(fir, 'door/a', ['{"open":false}', OPEN])
  const second = await stockClient(yew.url, persistent('parked'))
  await publishAt(fir, 'job/a', ['job 4'])
  await eventually(() => expect(second.texts()).toEqual([OPEN, 'job 4']))
  expect(fir.log + yew.log).not.toMatch(/malformed|fault in the gateway/)
})

test('what 0.1.0 parks for a client that an upgraded site already knows is merged into its session', async () => {
  const nats = await clusterOfRelease()
  const parked = await parkedAt(nats)
  await withNats([nats], ({ streams }) => streams.purge(BUCKET, { filter: PARKED }))
  const fir = await startSite('fir', [nats])
  await (await subscriberAt(fir, ['other'], persistent('parked'))).endAsync()
  await eventually(() =>
    withNats([nats], async ({ streams }) => expect((await streams.info(BUCKET)).state.messages).toBe(2)),
  )
  await fir.stop()
  await withNats([nats], async (manager) => {
    await manager.jetstream().publish(PARKED, parked)
    // Long afterwards, when that version has been shut out.
    const { subjects } = (await manager.streams.info('WAYPOST')).config
    await manager.streams.update('WAYPOST', { subjects: subjectsOf({ ...layoutIn(subjects), stage: 'routed' }) })
  })

  await fir.start()
  const client = await stockClient(fir.url, persistent('parked'))

  await eventually(() => expect(client.texts().sort()).toEqual(['job 1', 'job 2', OPEN]))
})

test('a clean start ends what 0.1.0 has parked', async () => {
  const nats = await clusterOfRelease()
  const fir = await startSite('fir', [nats])

  await (await stockClient(fir.url, { clientId: 'parked', clean: true })).endAsync()
  const later = await stockClient(fir.url, persistent('parked'))
  expect(later.connack.sessionPresent).toBe(false)
  await later.subscribeAsync('end', { qos: 1 })
  await eventually(async () => expect(await parkedAt(nats)).toHaveLength(0))
  await publishAt(fir, 'job/a', ['job 3'])
  await publishAt(fir, 'end', ['end'])

  await eventually(() => expect(later.texts()).toEqual(['end']))
})
