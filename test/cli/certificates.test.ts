import { X509Certificate } from 'node:crypto'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { IssuedCertificates } from '../../gateway/services/certificates/issued-certificates.ts'
import { Registry } from '../../gateway/site/registry/registry.ts'
import { eventually } from '../support/gateway-process.ts'
import { manualClock } from '../support/manual-clock.ts'
import { command, expectPeers, inviteChild, startChild, startMember } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'

const DAY_MS = 86_400_000

async function issuedWith(clock, isClockSet) {
  const registry = new Registry({ gateway: 'hall', clock, stored: [], save() {} })
  const parts = { registry, clock, log: { origin: 'hall@1' }, logger: { info() {}, error: expect.unreachable } }
  const issued = await IssuedCertificates.start(parts, () => ['hall.local', '::1'], isClockSet)
  return async () => {
    clock.advance(10_000)
    await issued.review()
    return new X509Certificate(issued.current.cert)
  }
}

test.each([1970, 2019, 2099])('a clock that says %i and was never set does not spoil the certificate', async (year) => {
  const certificate = await (await issuedWith(manualClock(Date.UTC(year, 0, 1)), () => false))()
  expect([certificate.validFrom, certificate.validTo]).toEqual(['Jan  1 00:00:00 1970 GMT', 'Dec 31 23:59:59 9999 GMT'])
  expect(certificate.checkIP('::1')).toBe('::1')
})

test('once the clock is set, the certificate is dated, and renewed long before it ends', async () => {
  const clock = manualClock()
  let isSet = false
  const current = await issuedWith(clock, () => isSet)
  isSet = true
  for (let month = 0; month < 30; month++) {
    const { validFrom, validTo, serialNumber } = await current()
    expect(Date.parse(validFrom)).toBeLessThan(clock.wallMs() - 365 * DAY_MS)
    expect(Date.parse(validTo)).toBeGreaterThan(clock.wallMs() + 365 * DAY_MS)
    expect(Date.parse(validTo) - Date.parse(validFrom)).toBeLessThan(825 * DAY_MS)
    expect((await current()).serialNumber).toBe(serialNumber)
    clock.jumpWall(31 * DAY_MS)
  }
})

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
}, 60_000)
