import { expect, onTestFinished, test } from 'vitest'
import { eventually } from '../support/gateway-process.ts'
import { gattBadge } from '../support/gatt-badge.ts'
import { h4Controller } from '../support/h4-controller.ts'
import { command, expectPeers, startMember } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'

const address = 'c4:7c:8d:6a:10:07'
const site = {
  places: { 'home.hall': {}, 'home.lounge': {} },
  receivers: { hall: { place: 'home.hall' }, lounge: { place: 'home.lounge' } },
  devices: { 'badge-7': { address }, phone: { irk: 'ec0234a357c8ad05341010a60a397d9b' } },
}

async function member(name, rssi, overlay) {
  const badge = gattBadge(address)
  const radio = h4Controller({ badge })
  await radio.plugIn()
  const config = { adapters: { ble: { driver: 'uart', device: radio.path } } }
  const advertising = setInterval(() => radio.advertise({ address, rssi, data: '020106' }), 100)
  onTestFinished(() => clearInterval(advertising) ?? radio.close())
  return Object.assign(await startMember(name, overlay, { config, site }), { badge, radio })
}

test('a badge is rung, and its battery read, by the member that hears it best', async () => {
  const hall = await member('hall', -90)
  const lounge = await member('lounge', -50, { mesh: [hall.address] })
  await expectPeers(hall, ['lounge'])
  const client = await stockClient(hall.url)
  await client.subscribeAsync('waypost/reading/badge-7')

  await eventually(async () => {
    const { stdout, stderr } = await command(hall, 'battery', 'badge-7', '--json')
    expect(stdout, stderr).toBe('{"device":"badge-7","gateway":"lounge","battery":87}\n')
  })
  await eventually(() => expect(client.bodies('waypost/reading/badge-7').at(-1)).toMatchObject({ battery: 87 }))
  const [rung, misspelt, unheard, tooLong] = await Promise.all([
    command(hall, 'ring', 'badge-7', '--for', '100ms'),
    command(hall, 'ring', 'badge7'),
    command(hall, 'battery', 'phone'),
    command(hall, 'ring', 'badge-7', '--for', '1h'),
  ])
  expect(rung).toMatchObject({ code: 0, stdout: 'Rang "badge-7" from "lounge".\n' })
  expect([hall.badge.alerts, lounge.badge.alerts]).toEqual([[], [2, 0]])
  expect(misspelt).toMatchObject({ code: 1, stderr: expect.stringContaining('Did you mean "badge-7"?') })
  expect(unheard).toMatchObject({ code: 1, stderr: expect.stringContaining('no radio has heard it') })
  expect(tooLong.code).toBe(2)

  lounge.badge.hangsUp = true
  const { stderr } = await command(hall, 'ring', 'badge-7')
  expect(stderr).toBe('waypost: cannot ring "badge-7" from "lounge": it dropped the connection.\n')
  expect(lounge.radio.isScanning()).toBe(true)
})
