import { expect, test } from 'vitest'
import { encodeValue } from '../../gateway/store/value-codec.ts'
import { channelSubject } from '../../gateway/transport/nats/channels.ts'
import { ownerKey, retainedSubject } from '../../gateway/transport/nats/subjects.ts'
import { eventually } from '../support/gateway-process.ts'
import { expectBackbone, sharedChain, subscriberAt, withNats } from '../support/nats.ts'
import { persistent, publishAt } from '../support/roaming-handset.ts'
import { command, expectLog } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'

const home = (other) => ({ places: { 'home.ground.lounge': {}, [other]: {} } })
const chain = sharedChain({ oak: { site: home('elm') }, elm: { site: home('elm.hall') } }, 'max_payload: 65536')
const operate = (use) => withNats([chain.nats], use)
const expectTexts = (client, topic, texts) => eventually(() => expect(client.texts(topic)).toEqual(texts))

/** Gives a function that tells the latest `gaps` in the gateway's health. */
async function watchGaps(gateway) {
  const topic = `waypost/gateway/${gateway.name}`
  const client = await subscriberAt(gateway, [topic])
  await eventually(() => expect(client.bodies(topic)).not.toEqual([]))
  return () => client.bodies(topic).at(-1).gaps
}

async function withMaxMsgSize(stream, bytes, use) {
  const limit = (size) => operate(({ streams }) => streams.update(stream, { max_msg_size: size }))
  await limit(bytes)
  await use().finally(() => limit(-1))
}

async function expectGapFor(bytes) {
  const gaps = await watchGaps(chain.oak)
  const before = gaps().messages
  const desk = await subscriberAt(chain.elm, ['photo'])
  await publishAt(chain.oak, 'photo', ['before', 'x'.repeat(bytes)])
  await eventually(() => expect(desk.bodies('notices')).toMatchObject([{ type: 'gap', cause: 'backbone', count: 1 }]))
  await eventually(() => expect(gaps()).toMatchObject({ messages: before + 1, last: { cause: 'backbone' } }))
  await publishAt(chain.oak, 'photo', ['after'])
  await expectTexts(desk, 'photo', ['before', 'after'])
  expect(desk.bodies('notices')).toHaveLength(1)
}

test("a place that both sites have is each one's own, and one that is only listed is the other's", async () => {
  const filters = ['$near/home.ground.lounge/fire', '$near/elm/fire']
  const [oak, elm] = [await subscriberAt(chain.oak, filters), await subscriberAt(chain.elm, filters)]
  await publishAt(chain.oak, '$at/home.ground.lounge/fire', ['oak lounge'])
  await publishAt(chain.oak, '$at/elm/fire', ['for elm'])
  await expectTexts(elm, 'fire', ['for elm'])
  await publishAt(chain.elm, '$at/home.ground.lounge/fire', ['elm lounge'])
  await publishAt(chain.elm, '$at/elm.hall/fire', ['elm hall'])
  await expectTexts(oak, 'fire', ['oak lounge', 'for elm', 'elm hall'])
  await expectTexts(elm, 'fire', ['for elm', 'elm lounge', 'elm hall'])
})

test('a message over max_payload is a gap, and the rest go on', async () => {
  await expectGapFor(70_000)
  expect(chain.oak.log).toContain('A message of 70000 bytes on "photo" stays at this site: it is over the backbone')
})

test("so is one over the stream's max_msg_size", () => withMaxMsgSize('WAYPOST', 8000, () => expectGapFor(9000)))

test('one too large to be retained still crosses, and the one that it replaces is gone', async () => {
  const desk = await subscriberAt(chain.elm, ['plan'])
  const texts = ['small', 'x'.repeat(9000)]
  await withMaxMsgSize('WAYPOST_RETAINED', 8000, async () => {
    for (const [index, text] of texts.entries()) {
      await publishAt(chain.oak, 'plan', [text], { retain: true })
      await expectTexts(desk, 'plan', texts.slice(0, index + 1))
    }
  })
  const question = { last_by_subj: retainedSubject('plan') }
  expect(await operate(({ streams }) => streams.getMessage('WAYPOST_RETAINED', question))).toBeNull()
})

test('malformed messages in the streams and the bucket are skipped, and told of', async () => {
  const { oak, elm } = chain
  const desk = await subscriberAt(elm, ['bell'])
  const run = Buffer.from('not a run of entries')
  const bodies = [
    '',
    '{"json":true}',
    encodeValue({ format: 2 }),
    encodeValue({ format: 1, origin: 'ash@0123456789abcdef', run }),
  ]
  await operate(async (manager) => {
    const client = manager.jetstream()
    for (const body of bodies) await client.publish(channelSubject('bell', 'ash@1'), body)
    await client.publish(retainedSubject('bell'), 'rubbish')
    await client.publish(`$KV.waypost-sessions.${ownerKey({ id: 'pager' })}`, 'rubbish')
  })
  await publishAt(oak, 'bell', ['ring'])
  await expectTexts(desk, 'bell', ['ring'])
  await expectLog(elm, 'is malformed, and is skipped')
  await eventually(() => expect(desk.bodies('notices')[0]).toMatchObject({ type: 'gap' }))
  await expectTexts(await subscriberAt(elm, ['$past/10/bell']), 'bell', ['ring'])

  const pager = await subscriberAt(oak, ['bell'], persistent('pager'))
  expect(pager.connack.sessionPresent).toBe(false)
  await expectLog(oak, 'record of a session is malformed')
  await pager.endAsync()
  await publishAt(oak, 'bell', ['again'])
  const moved = await stockClient(elm.url, persistent('pager'))
  expect(moved.connack.sessionPresent).toBe(true)
  await expectTexts(moved, 'bell', ['again'])
})

test('a site that is away for longer than the stream keeps gives its sessions a gap notice', async () => {
  const { oak, elm } = chain
  await (await subscriberAt(elm, ['job'], persistent('porter'))).endAsync()
  await elm.stop()
  const sendJob = async (text) => {
    await publishAt(oak, 'job', [text])
    const question = { last_by_subj: channelSubject('job', '').replace(/\w+$/, '>') }
    await eventually(async () =>
      expect((await operate(({ streams }) => streams.getMessage('WAYPOST', question)))?.string()).toContain(text),
    )
  }
  await sendJob('expired')
  await operate(({ streams }) => streams.purge('WAYPOST'))
  await sendJob('kept')
  await elm.start()
  const porter = await stockClient(elm.url, persistent('porter'))
  await expectTexts(porter, 'job', ['kept'])
  await eventually(() => expect(porter.bodies('notices')).toMatchObject([{ type: 'gap' }]))
})

test('a deleted stream is made anew, and is a gap for a site that was linked and for one that was away', async () => {
  const { oak, elm } = chain
  const desk = await subscriberAt(oak, ['round'])
  await elm.stop()
  const gaps = await watchGaps(oak)
  const before = gaps().last?.time
  await operate(({ streams }) => streams.delete('WAYPOST'))
  await publishAt(oak, 'round', ['oak'])
  await eventually(() => expect(gaps().last?.time).not.toBe(before))
  await elm.start()
  for (const gapsOf of [gaps, await watchGaps(elm)])
    await eventually(() => expect(gapsOf().last).toMatchObject({ cause: 'backbone' }))
  await publishAt(elm, 'round', ['elm'])
  await expectTexts(desk, 'round', ['oak', 'elm'])
  expect(desk.bodies('notices')).toMatchObject([{ type: 'gap', cause: 'backbone' }])
  await expectTexts(await subscriberAt(elm, ['$past/10/round']), 'round', ['oak', 'elm'])
})

test('a deleted stream of retained messages holds nothing up', async () => {
  const desk = await subscriberAt(chain.elm, ['shift'])
  await operate(({ streams }) => streams.delete('WAYPOST_RETAINED'))
  await publishAt(chain.oak, 'shift', ['night'], { retain: true })
  await expectTexts(desk, 'shift', ['night'])
})

test('status and doctor name the carrier, or say why there is none', async () => {
  const { oak, nats } = chain
  const ask = async () => await Promise.all(['status', 'doctor'].map((name) => command(oak, name)))
  await expectBackbone(oak)
  const [status, doctor] = await ask()
  expect(status.stdout).toMatch(/oak +backbone +up/)
  expect(doctor.stdout).toContain('"oak" carries the link to the backbone.')

  await nats.kill()
  await expectBackbone(oak, { carrier: null, problem: expect.stringMatching(/refused/i) })
  const down = await ask()
  expect(down[0].stdout).toMatch(/- +backbone +down/)
  for (const { stdout } of down) expect(stdout).toMatch(/The link to the backbone is down: .*refused/i)
  expect(down[1].stdout).toContain('(overlay.backbone) refuses connections')
  expect(down[1].code).toBe(1)
})
