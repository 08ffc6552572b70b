import { expect, test } from 'vitest'
import { startGateway } from '../support/gateway-process.ts'
import { stockClient } from '../support/stock-client.ts'
import { addUser, userCommand } from '../support/user-command.ts'
import { closed, lasting, site } from './user-site.ts'

test('a new password disconnects and keeps the session; removal ends it, with no will', async () => {
  const gateway = await startGateway()
  const [ann] = await Promise.all([addUser(gateway, 'ann', 'handset'), addUser(gateway, 'bob', 'handset')])
  const watcher = await stockClient(gateway.url)
  await watcher.subscribeAsync('gone', { qos: 1 })
  const first = await stockClient(gateway.url, { ...ann, ...lasting, will: { topic: 'gone', payload: 'first' } })

  await userCommand(gateway, ['passwd', 'ann', '--password-stdin'], '\ufeffnéw: one \r\n')
  await closed(first)
  await expect(stockClient(gateway.url, ann)).rejects.toMatchObject({ code: 4 })
  const renewed = { ...ann, ...lasting, password: 'néw: one ' }
  const second = await stockClient(gateway.url, { ...renewed, will: { topic: 'gone', payload: 'second' } })
  expect(second.connack.sessionPresent).toBe(true)

  await userCommand(gateway, ['remove', 'ann'])
  await closed(second)
  await expect(stockClient(gateway.url, renewed)).rejects.toMatchObject({ code: 4 })
  expect((await stockClient(gateway.url, lasting)).connack.sessionPresent).toBe(false)
  await watcher.caughtUp()
  expect(watcher.texts()).toEqual(['first'])
})

test('a generated password is printed alone, works after a restart, and can be replaced by another', async () => {
  const gateway = await startGateway()
  const added = await userCommand(gateway, ['add', 'ann', '--role', 'handset', '--generate-password'])
  expect(added.stdout).toMatch(/^[\w-]{24}\n$/)
  const ann = { username: 'ann', password: added.stdout.trim() }
  await gateway.stop()
  await gateway.start()
  const first = await stockClient(gateway.url, ann)

  const { stdout } = await userCommand(gateway, ['passwd', 'ann', '--generate-password'])
  await closed(first)
  await expect(stockClient(gateway.url, ann)).rejects.toMatchObject({ code: 4 })
  expect((await stockClient(gateway.url, { ...ann, password: stdout.trim() })).connected).toBe(true)
  expect((await userCommand(gateway, ['passwd', 'ann'])).stderr).toContain('--password-stdin or --generate-password')
})

test('a right that is withdrawn stops buffered messages, wills and myLoc(x)', async () => {
  const gateway = await startGateway({ site })
  const bob = await addUser(gateway, 'bob', 'handset')
  const other = await stockClient(gateway.url)
  await other.subscribeAsync('gone', { qos: 1 })
  const away = await stockClient(gateway.url, { ...bob, ...lasting })
  await away.subscribeAsync(['ward/#', 'office/#'], { qos: 1 })
  await away.endAsync()
  const follower = await stockClient(gateway.url, { ...bob, protocolVersion: 5, will: { topic: 'gone', payload: '' } })
  await follower.subscribeAsync('$near/room@myLoc(badge)/ward/#', { qos: 1 })
  for (const topic of ['office/a', 'ward/a']) await other.publishAsync(`$at/lounge/${topic}`, topic, { qos: 1 })
  await follower.caughtUp()

  await userCommand(gateway, ['set', 'bob', '--read', 'ward/#', '--read', '$marker/+', '--write', '$marker/+'])
  await other.publishAsync('$at/lounge/ward/b', 'ward/b', { qos: 1 })
  await follower.caughtUp()
  await follower.endAsync(false, { reasonCode: 4 })
  const back = await stockClient(gateway.url, { ...bob, ...lasting })
  await back.caughtUp()
  await other.caughtUp()

  expect(follower.texts()).toEqual(['ward/a'])
  expect(back.texts()).toEqual(['ward/a', 'ward/b'])
  expect(other.received).toEqual([])
})
