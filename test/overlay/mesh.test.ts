import { expect, test } from 'vitest'
import { eventually } from '../support/gateway-process.ts'
import { startMember, startMesh } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'
import { addUser } from '../support/user-command.ts'

test('users and retained messages are copied, and outlast the gateway that took them', async () => {
  const [hall, lounge] = await startMesh('hall', 'lounge')
  const nurse = await addUser(hall, 'nurse', 'handset')
  const writer = await eventually(() => stockClient(lounge.url, nurse))
  await writer.publishAsync('menu/today', 'soup', { qos: 1, retain: true })
  const stairs = await startMember('stairs', { mesh: [hall.address] })
  const menuAtStairs = async () => {
    const reader = await stockClient(stairs.url, nurse)
    await reader.subscribeAsync('menu/#', { qos: 1 })
    await reader.caughtUp()
    expect(reader.received).toMatchObject([{ text: 'soup', retain: true }])
  }
  await eventually(menuAtStairs)
  await Promise.all([hall.kill(), lounge.kill()])
  await eventually(menuAtStairs)
})
