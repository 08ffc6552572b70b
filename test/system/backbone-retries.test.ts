import { expect, test } from 'vitest'
import { append } from '../../gateway/transport/nats/appender.ts'
import { decodePost } from '../../gateway/transport/nats/bodies.ts'
import { channelSubject } from '../../gateway/transport/nats/channels.ts'
import { ensureResources } from '../../gateway/transport/nats/resources.ts'
import { digest } from '../../gateway/transport/nats/subjects.ts'
import { eventually } from '../support/gateway-process.ts'
import { startNatsCluster, withNats } from '../support/nats.ts'

const origin = 'oak@0123456789ab'
const entryAt = (seq) => ({
  ...{ origin, seq, time: 0, enteredMs: 0, topic: `alarm/${seq % 2}`, payload: Buffer.from(`${seq}`) },
  ...{ qos: 1, retain: false, publisher: 'pendant' },
})

// NATS 2.9 forgets the id of a message that it refuses. A cluster of 2.10 takes it for a repeat for two minutes.
test('a burst whose refusal went unheard is stored when it is sent again, and only once', async () => {
  const servers = await startNatsCluster()
  await eventually(() => expect(servers.map(({ log }) => log).join()).toMatch(/metadata leader/), 60_000)
  await withNats(servers, async (manager) => {
    await eventually(() => ensureResources(manager, { replicas: 3, ageMs: 3_600_000, sizeBytes: 1e6 }), 60_000)
    const send = (seqs) =>
      append(
        manager,
        1 << 20,
        { entries: seqs.map(entryAt), attempt: 0, nowMs: 0 },
        ({ topic }) => channelSubject(topic, origin),
        () => {},
      )

    // The second begins on a subject that has messages already.
    for (const seqs of [
      [1, 2, 3],
      [4, 5],
    ]) {
      for (const { seq, topic } of seqs.map(entryAt)) {
        const options = { msgID: `${digest(origin)}-${seq}-0`, expect: { lastMsgID: 'one that is not the last' } }
        const refused = manager.jetstream().publish(channelSubject(topic, origin), '', options)
        await expect(refused).rejects.toThrow('wrong last msg ID')
      }
      expect(await send(seqs)).toEqual({ stored: seqs.length, at: seqs[0] })
      await expect(send(seqs)).rejects.toThrow('an earlier attempt has been stored after all')
    }

    expect((await manager.streams.info('WAYPOST')).state.messages).toBe(5)
    for (let seq = 1; seq <= 5; seq++) {
      const { data } = await manager.streams.getMessage('WAYPOST', { seq })
      expect(decodePost(data, 0, () => true).seq).toBe(seq)
    }
  })
})
