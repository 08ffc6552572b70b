import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { eventually } from '../../support/gateway-process.ts'
import { command, expectPeers, inviteChild, startChild, startMember } from '../../support/site-process.ts'
import { stockClient } from '../../support/stock-client.ts'

test("members share one authority, which a newcomer's does not displace and a child never gets", async () => {
  const config = () => ({
    mqtt: { listen: ['mqtt://127.0.0.1:0', 'mqtts://127.0.0.1:0'] },
    dns: { shared: 'site.test' },
  })
  const trusts = (gateway, ca) => stockClient(gateway.urls[1], { ca, servername: 'site.test' })
  const hall = await startMember('hall', {}, { config: config() })
  const ca = (await command(hall, 'certificate')).stdout
  expect(ca).not.toContain('PRIVATE')
  const van = await startChild('van', hall.address, await inviteChild(hall, 'van'))
  await hall.stop()
  const wing = await startMember('wing', { mesh: [hall.address] }, { config: config() })
  expect((await command(wing, 'certificate')).stderr).toContain('has not linked to its site yet')
  await expect(trusts(wing, ca)).rejects.toThrow()
  await hall.start()
  await expectPeers(hall, ['van', 'wing'])
  for (const gateway of [wing, hall]) await eventually(() => trusts(gateway, ca))

  const replaced = (await command(wing, 'certificate', '--replace')).stdout
  for (const gateway of [wing, hall]) await eventually(() => trusts(gateway, replaced))
  await expect(trusts(hall, ca)).rejects.toThrow()
  const holdsKey = async (gateway) => {
    await gateway.stop()
    const files = readdirSync(gateway.data).filter((name) => name.startsWith('waypost.db'))
    return files.some((name) => readFileSync(join(gateway.data, name)).includes('PRIVATE KEY'))
  }
  expect([await holdsKey(van), await holdsKey(hall)]).toEqual([false, true])
})
