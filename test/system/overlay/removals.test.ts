import { join } from 'node:path'
import { expect, test } from 'vitest'
import { hashPassword } from '../../../gateway/auth/password-hash.ts'
import { askRunningGateway } from '../../../gateway/cli/ask-gateway.ts'
import { eventually, temporaryFolder } from '../../support/gateway-process.ts'
import { command, expectPeers, startMember, startMesh } from '../../support/site-process.ts'
import { stockClient } from '../../support/stock-client.ts'

/** More than a table keeps of the tombstones that nobody needs. */
const CHURN = 10_100
const rule = JSON.stringify({ when: { topic: 'door' } })

async function addUser(gateway, username, role) {
  const passwordHash = await hashPassword(Buffer.from(username))
  await askRunningGateway(gateway, 'user add', { name: username, role, passwordHash })
  return { username, password: username }
}

async function setAndClear(client, prefix, payload, retain) {
  for (let first = 0; first < CHURN; first += 100) {
    const topics = Array.from({ length: 100 }, (_, index) => `${prefix}${first + index}`)
    const publish = (topic, text) => client.publishAsync(topic, text, { qos: 1, retain })
    await Promise.all(topics.flatMap((topic) => [publish(topic, payload), publish(topic, '')]))
  }
}

async function retainedAt(gateway, login) {
  const reader = await stockClient(gateway.url, login)
  await reader.subscribeAsync('menu/#', { qos: 1 })
  await reader.caughtUp()
  await reader.endAsync()
  return reader.received.map(({ topic }) => topic)
}

test('no removal is undone by a member that was off, or by its old backup, whatever a client has removed since', async () => {
  const [hall, lounge] = await startMesh('hall', 'lounge')
  const stayer = await addUser(hall, 'stayer', 'admin')
  const leaver = await addUser(hall, 'leaver', 'admin')
  const client = await stockClient(hall.url, stayer)
  await client.subscribeAsync('$me/notices')
  for (const topic of ['menu/old', 'menu/lasting']) await client.publishAsync(topic, 'soup', { qos: 1, retain: true })
  await eventually(async () => expect(await retainedAt(lounge, leaver)).toHaveLength(2))
  const backup = join(lounge.folder, 'lounge.backup')
  await lounge.stop()
  expect(await command(lounge, 'backup', backup)).toMatchObject({ code: 0 })
  await expectPeers(hall, [], stayer)

  await askRunningGateway(hall, 'user remove', { name: 'leaver' })
  await client.publishAsync('menu/old', '', { qos: 1, retain: true })
  await setAndClear(client, '$me/rules/r', rule, false)
  await setAndClear(client, 'note/', 'text', true)
  expect(client.received).toEqual([])

  async function expectRemovedAt(member) {
    await expectPeers(hall, ['lounge'], stayer)
    await eventually(async () => expect(await retainedAt(member, stayer)).toEqual(['menu/lasting']))
    await eventually(() => expect(stockClient(member.url, leaver)).rejects.toThrow())
    expect(await retainedAt(hall, stayer)).toEqual(['menu/lasting'])
    await expect(stockClient(hall.url, leaver)).rejects.toThrow()
  }
  await lounge.start()
  await expectRemovedAt(lounge)

  // With both there, the tombstone of the retained message is forgotten.
  await setAndClear(client, 'other/', 'text', true)
  await lounge.kill()
  await expectPeers(hall, [], stayer)
  const folder = temporaryFolder()
  expect(await command({ configFile: join(folder, 'waypost.yaml') }, 'restore', backup)).toMatchObject({ code: 0 })
  await expectRemovedAt(await startMember('lounge', { mesh: [hall.address] }, { folder }))
})
