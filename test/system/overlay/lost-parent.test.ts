import { rmSync } from 'node:fs'
import { expect, test } from 'vitest'
import { eventually } from '../../support/gateway-process.ts'
import { publishAt } from '../../support/roaming-handset.ts'
import { command, expectPeers, inviteChild, startChild, startMember, startMesh } from '../../support/site-process.ts'
import { stockClient } from '../../support/stock-client.ts'
import { addUser } from '../../support/user-command.ts'

const output = async (gateway, ...args) => (await command(gateway, ...args)).stdout
const expectOutput = (gateway, args, pattern) =>
  eventually(async () => expect(await output(gateway, ...args)).toMatch(pattern), 20_000)

async function destroy(gateway) {
  await gateway.kill()
  rmSync(gateway.data, { recursive: true })
}

test('a van that is away is still missed after its parent has been replaced at a new address', async () => {
  const [hall, lounge] = await startMesh('hall', 'lounge')
  const van = await startChild('van', hall.address, await inviteChild(hall, 'van'))
  await expectOutput(lounge, ['gateway', 'list'], /van +child +linked to hall/)
  expect(await output(lounge, 'status')).toContain('No problems.')
  await van.stop()
  await destroy(hall)
  await expectOutput(lounge, ['doctor'], /\(overlay.mesh\) refuses.*New messages exist on this gateway only/s)

  const reborn = await startMember('hall', { mesh: [lounge.address] })
  await expectOutput(reborn, ['status'], '! The link to van is down')
  expect(await output(reborn, 'doctor')).toContain('The link to "van" is down.')
  await expectOutput(lounge, ['doctor'], `No member is at ${hall.address} (overlay.mesh)`)
})

test('a van moves to another member when its parent has been removed, and nothing is left to complain of', async () => {
  const [hall, lounge] = await startMesh('hall', 'lounge')
  const driver = await addUser(hall, 'driver', 'handset')
  const key = await inviteChild(hall, 'van', '--user', 'driver')
  const van = await startChild('van', hall.address, key)
  const desk = await stockClient(lounge.url)
  await expectOutput(lounge, ['gateway', 'list'], /van +child +linked/)
  await desk.subscribeAsync('job', { qos: 1 })
  await destroy(hall)
  await publishAt(van, 'job', ['waiting'])
  expect(await command(lounge, 'gateway', 'remove', 'hall')).toMatchObject({ code: 0, stderr: '' })
  const findings = await output(lounge, 'doctor')
  expect(findings).toContain(`No member is at ${hall.address} (overlay.mesh)`)
  expect(findings).not.toContain('refuses')

  await van.stop()
  const moved = await startChild('van', lounge.address, key, {}, { folder: van.folder })
  await expectPeers(moved, ['lounge'])
  await eventually(() => expect(desk.texts()).toEqual(['waiting']))
  expect(await output(moved, 'status')).toContain('No problems.')
  await stockClient(moved.url, driver)
})
