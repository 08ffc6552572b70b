import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { append, mayChain } from '../../gateway/transport/nats/appender.ts'
import { decodePost } from '../../gateway/transport/nats/bodies.ts'
import { channelSubject } from '../../gateway/transport/nats/channels.ts'
import { ensureResources } from '../../gateway/transport/nats/resources.ts'
import { digest } from '../../gateway/transport/nats/subjects.ts'
import { eventually } from '../support/gateway-process.ts'
import { startNats, startNatsCluster, withNats } from '../support/nats.ts'

const origin = 'oak@0123456789ab'
const entryAt = (seq) => ({
  ...{ origin, seq, time: 0, enteredMs: 0, topic: `alarm/${seq % 2}`, payload: Buffer.from(`${seq}`) },
  ...{ qos: 1, retain: false, publisher: 'pendant' },
})

async function targetOf(manager) {
  return { manager, maxPayload: 1 << 20, isChained: mayChain((await manager.streams.info('WAYPOST')).config) }
}

/** Carriers whose `routeBy` differs end the same message's subject with different selectors. */
const send = (target, seqs, selectors = '', attempt = 0) =>
  append(
    target,
    { entries: seqs.map(entryAt), attempt, nowMs: 0 },
    ({ topic }) => channelSubject(topic, origin) + selectors,
    () => {},
  )

/** As the exporter does: what follows a cut goes as a new attempt. */
async function sendAll(target, seqs, selectors) {
  for (let sent = 0, attempt = 0; sent < seqs.length; attempt++) {
    const { stored } = await send(target, seqs.slice(sent), selectors, attempt)
    expect(stored).toBeGreaterThan(0)
    sent += stored
  }
}

/** The `seq` of each post, in the stream's order. */
async function postsIn({ streams }) {
  const posts = []
  for (let at = 1; at <= (await streams.info('WAYPOST')).state.last_seq; at++) {
    const { data, subject } = await streams.getMessage('WAYPOST', { seq: at })
    if (subject.includes(digest(origin))) posts.push(decodePost(data, 0, () => true).seq)
  }
  return posts
}

// NATS 2.9 forgets the id of a message that it refuses. A cluster of 2.10 takes it for a repeat for two minutes.
test('a burst that was refused unheard, or is only slow, is stored once when any carrier sends it again', async () => {
  const servers = await startNatsCluster()
  await eventually(() => expect(servers.map(({ log }) => log).join()).toMatch(/metadata leader/), 60_000)
  const leader = await withNats(servers, async (manager, { info }) => {
    await eventually(() => ensureResources(manager, { replicas: 3, ageMs: 3_600_000, sizeBytes: 1e6 }), 60_000)
    const target = await targetOf(manager)
    expect(target.isChained).toBe(/^2\.(9|10)\./.test(info.version))

    // The second begins on a subject that has messages already.
    for (const seqs of [
      [1, 2, 3],
      [4, 5],
    ]) {
      for (const { seq, topic } of seqs.map(entryAt)) {
        const options = { msgID: `${digest(origin)}-${seq}-0`, expect: { lastSequence: 999 } }
        const refused = manager.jetstream().publish(channelSubject(topic, origin), '', options)
        await expect(refused).rejects.toThrow('wrong last sequence')
      }
      await sendAll(target, seqs, '.north')
      for (const selectors of ['.north', '.south'])
        await expect(send(target, seqs, selectors)).rejects.toThrow('an earlier attempt has been stored after all')
    }
    return (await manager.streams.info('WAYPOST')).cluster.leader
  })

  const followers = servers.filter(({ name }) => name !== leader)
  await withNats([servers.find(({ name }) => name === leader)], async (manager) => {
    const target = await targetOf(manager)
    // Without its followers, the leader holds the first attempt and cannot store it.
    for (const server of followers) server.freeze()
    const attempts = Promise.allSettled([sendAll(target, [6, 7], '.north'), sendAll(target, [6, 7], '.south')])
    await sleep(300)
    for (const server of followers) server.thaw()
    await attempts

    expect(await postsIn(manager)).toEqual([1, 2, 3, 4, 5, 6, 7])
  })
})

test('a replicated stream is sent chains only on servers that survive a broken one', () => {
  const metadata = { '_nats.ver': '2.15.1' }
  expect(mayChain({ num_replicas: 3, metadata })).toBe(false)
  expect(mayChain({ num_replicas: 1, metadata })).toBe(true)
  expect(mayChain({ num_replicas: 3, metadata: { owner: 'oak' } })).toBe(true)
  expect(mayChain({ num_replicas: 3 })).toBe(true)
})

test('a burst that is not chained names no predecessor, and still ends at its first refusal', async () => {
  await withNats([await startNats()], async (manager) => {
    await ensureResources(manager, { replicas: 1, ageMs: 3_600_000, sizeBytes: 1e6 })
    await manager.streams.update('WAYPOST', { max_msg_size: 1000 })
    const target = { manager, maxPayload: 1 << 20, isChained: false }
    const entries = [entryAt(1), { ...entryAt(2), payload: Buffer.alloc(2000) }, entryAt(3)]
    const subjectOf = ({ topic }) => channelSubject(topic, origin)

    expect(await append(target, { entries, attempt: 0, nowMs: 0 }, subjectOf, () => {})).toEqual({ stored: 1, at: 1 })
    await expect(send(target, [1, 2, 3])).rejects.toThrow('an earlier attempt has been stored after all')
    await sendAll(target, [2, 3, 4])

    expect(await postsIn(manager)).toEqual([1, 2, 3, 4])
    for (const seq of [2, 3, 4])
      expect((await manager.streams.getMessage('WAYPOST', { seq })).header.keys()).toEqual(['Nats-Msg-Id'])
  })
})
