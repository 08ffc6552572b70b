import { expect, test } from 'vitest'
import { askGateway } from '../../../gateway/cli/ask-gateway.ts'
import { Connection } from '../../../gateway/transport/connection.ts'
import { shakeHands } from '../../../gateway/transport/handshake.ts'
import { uplinkCredential } from '../../../gateway/transport/keyring.ts'
import { encodeMessage } from '../../../gateway/transport/message-codec.ts'
import { dialPsk } from '../../../gateway/transport/psk-sockets.ts'
import { eventually } from '../../support/gateway-process.ts'
import {
  command,
  expectLog,
  expectPeers,
  inviteChild,
  startChild,
  startMember,
  startMesh,
} from '../../support/site-process.ts'
import { stockClient } from '../../support/stock-client.ts'
import { addUser, userCommand } from '../../support/user-command.ts'

const usersAt = ({ data }) => askGateway({ data }, 'user list')
const expectUsers = (gateway, names) =>
  eventually(async () => expect((await usersAt(gateway)).map(({ name }) => name)).toEqual(names))

test('a key opens one link, under one name, at any member, until it is revoked', async () => {
  const [hall, lounge] = await startMesh('hall', 'lounge')
  await addUser(hall, 'driver', 'handset')
  const key = await inviteChild(hall, 'van', '--user', 'driver')
  const [van, lorry, joiner, guesser] = await Promise.all([
    startChild('van', lounge.address, key),
    startChild('lorry', hall.address, key),
    startMember('joiner', { secret: key, mesh: [hall.address] }),
    startChild('van', hall.address, `${key}0`),
  ])
  await expectPeers(lounge, ['hall', 'van'])
  await expectLog(lorry, 'the uplink key was issued to "van"')
  await expectLog(joiner, 'its secret is not the same')
  await expectLog(guesser, 'it does not know this uplink key')
  await Promise.all([lorry.kill(), joiner.kill(), guesser.kill()])
  await expectUsers(van, ['driver'])

  await command(hall, 'gateway', 'remove', 'van')
  for (const gateway of [van, lounge]) await expectLog(gateway, 'is refused: gateway "van" has been removed')
  await expectUsers(van, [])
  expect(await inviteChild(hall, 'van')).not.toBe(key)
  expect(hall.log + lounge.log + van.log).not.toContain(key)
})

test('a session that crosses does not bring along a retained message that may not', async () => {
  const hq = await startMember('hq')
  const van = await startChild('van', hq.address, await inviteChild(hq, 'van', '--topic', 'job/#'))
  await expectPeers(van, ['hq'])
  const options = { clientId: 'handset', clean: false }
  const before = await stockClient(hq.url, options)
  for (const topic of ['pay/1', 'job/1']) await before.publishAsync(topic, topic, { qos: 1, retain: true })
  // Nothing is acknowledged, so both are in flight when the session moves.
  before.handleMessage = () => {}
  await before.subscribeAsync(['pay/1', 'job/1'], { qos: 1 })
  await eventually(() => expect(before.texts()).toEqual(['pay/1']))
  const after = await stockClient(van.url, options)
  await eventually(() => expect(after.texts()).toEqual(['job/1']))
})

test('shared users flow down and never up, and only their sessions cross', async () => {
  const hq = await startMember('hq', {}, { config: { mqtt: { anonymous: 'never' } } })
  const [driver, clerk] = await Promise.all(['driver', 'clerk', 'mate'].map((name) => addUser(hq, name, 'handset')))
  const key = await inviteChild(hq, 'van', '--user', 'driver', '--user', 'mate')
  const van = await startChild('van', hq.address, key)
  await expectPeers(van, ['hq'])
  await Promise.all([addUser(van, 'clerk', 'handset'), addUser(van, 'fitter', 'admin')])
  expect((await usersAt(van)).filter(({ inherited }) => inherited)).toMatchObject([
    { name: 'driver' },
    { name: 'mate' },
  ])
  expect((await userCommand(van, ['set', 'driver', '--role', 'admin'])).stderr).toContain('is inherited')

  for (const [login, sessionPresent] of [
    [driver, true],
    [clerk, false],
  ]) {
    const options = { ...login, clientId: login.username, clean: false }
    const client = await stockClient(hq.url, options)
    await client.subscribeAsync('job/#', { qos: 1 })
    await client.endAsync()
    expect((await stockClient(van.url, options)).connack).toMatchObject({ sessionPresent })
  }

  await userCommand(hq, ['remove', 'mate'])
  await expectUsers(van, ['clerk', 'driver', 'fitter'])
  expect(await inviteChild(hq, 'van', '--user', 'clerk')).toBe(key)
  await expectUsers(van, ['clerk', 'fitter'])
  await expectLog(van, 'this site has its own of that name')
  await expectUsers(hq, ['clerk', 'driver'])
})

test("a child's malformed message or grant closes its link, and the parent carries on", async () => {
  const hall = await startMember('hall')
  const { identity, linkKey } = uplinkCredential(await inviteChild(hall, 'van'))
  const greeting = { type: 'greeting', name: 'van', origin: 'van@1', run: '1', configured: true }
  const hello = { type: 'hello', origins: [], adverts: [], peers: [], heads: {}, held: [] }
  const reasonFor = (act) => {
    const address = { host: '127.0.0.1', port: Number(hall.address.split(':')[1]) }
    const connection = new Connection(dialPsk(address, identity, linkKey))
    const agreed = () => {
      connection.events = undefined
      connection.message(encodeMessage(hello, 0))
      act(connection)
    }
    shakeHands(connection, greeting, { greeted: () => false, objection: () => undefined, agreed })
    return new Promise((resolve) => connection.onEnd(({ reason }) => resolve(reason)))
  }
  const want = { type: 'want', version: 1, add: [{ topic: 'a/#/b' }], remove: [] }
  expect(await reasonFor((link) => link.message(encodeMessage(want, 0)))).toContain('want.add.0.topic is not valid')
  const users = [['thief', { role: 'admin', incarnation: '1' }]]
  expect(await reasonFor((link) => link.signal({ type: 'grant', anonymous: true, users }))).toContain('only a parent')
  await expectUsers(hall, [])
  await expectPeers(hall, [])
})
