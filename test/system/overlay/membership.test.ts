import { expect, test } from 'vitest'
import { command, expectLog, expectPeers, SECRET, startMember, startMesh } from '../../support/site-process.ts'
import { stockClient } from '../../support/stock-client.ts'

test('an invitation holds all that a new member needs, and a known name needs --replace', async () => {
  const hall = await startMember('hall')
  const invite = (...flags) => command(hall, 'gateway', 'invite', 'lounge', ...flags)
  const { name, overlay } = JSON.parse((await invite('--json')).stdout)
  const lounge = await startMember(name, { ...overlay, listen: '127.0.0.1:0' })
  await expectPeers(hall, ['lounge'])
  expect(await invite('--replace')).toMatchObject({ code: 1, stderr: expect.stringContaining('linked right now') })
  await lounge.kill()
  await expectPeers(hall, [])
  expect(await invite()).toMatchObject({ code: 1, stderr: expect.stringContaining('--replace') })
  expect(await invite('--replace')).toMatchObject({ code: 0 })
  expect(await invite('--user', 'nurse')).toMatchObject({ code: 2 })

  expect(await invite('--uplink')).toMatchObject({ code: 1, stderr: expect.stringContaining('is a member') })
  await command(hall, 'gateway', 'invite', 'van', '--uplink')
  expect(await command(hall, 'gateway', 'invite', 'van')).toMatchObject({ code: 1, stdout: '' })
})

test('every member forgets and refuses a removed one, until it is invited again', async () => {
  const [hall, lounge, stairs] = await startMesh('hall', 'lounge', 'stairs')
  expect((await command(hall, 'gateway', 'remove', 'stair')).stderr).toContain('Did you mean "stairs"?')
  expect((await command(hall, 'gateway', 'remove', 'stairs')).stdout).toContain('secret rotate')
  await expectPeers(stairs, [])
  await expectLog(stairs, 'gateway "lounge" is refused: gateway "stairs" has been removed')
  await expectLog(lounge, 'is refused: gateway "stairs" has been removed')
  await lounge.stop()
  await lounge.start()
  await expectPeers(lounge, ['hall'])
  const reader = await stockClient(lounge.url)
  await reader.subscribeAsync('waypost/gateway/lounge')
  await reader.caughtUp()
  expect(reader.bodies().at(-1).links).toMatchObject([{ name: 'hall' }])
  expect((await command(lounge, 'gateway', 'list')).stdout).toMatch(/stairs +member +removed/)

  await command(lounge, 'gateway', 'invite', 'stairs')
  await expectPeers(stairs, ['hall', 'lounge'])
})

test('a rotated secret outlasts restarts, and shuts out a member until it is given the new one', async () => {
  const gateways = await startMesh('hall', 'lounge', 'stairs')
  const [hall, lounge, stairs] = gateways
  await stairs.stop()
  await command(lounge, 'secret', 'rotate')
  const { stdout } = await command(hall, 'secret', 'rotate')
  expect(stdout).toContain('Switched: hall, lounge.\nNot reached, and now shut out: stairs.')
  await Promise.all([hall.kill(), lounge.kill()])
  await Promise.all(gateways.map((gateway) => gateway.start()))
  await expectLog(hall, 'its secret has been rotated')
  await expectPeers(hall, ['lounge'])

  const { secret } = JSON.parse(
    (await command(hall, 'gateway', 'invite', 'stairs', '--replace', '--json')).stdout,
  ).overlay
  stairs.overlay.secret = secret
  await stairs.stop()
  await stairs.start()
  await expectPeers(stairs, ['hall', 'lounge'])

  const reader = await stockClient(hall.url)
  await reader.subscribeAsync('#')
  await reader.caughtUp()
  const exported = (await command(hall, 'site', 'export')).stdout
  const visible = [stdout, exported, ...reader.texts(), ...gateways.map(({ log }) => log)].join()
  for (const text of [SECRET, secret]) expect(visible).not.toContain(text)
})
