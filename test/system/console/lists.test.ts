import { expect, test } from 'vitest'
import { config, fill, HOSTILE, open, press, see, setUpHandset, visit } from '../../support/browser.ts'
import { battery, bthome, localName, PRESS } from '../../support/bthome-frames.ts'
import { eventually, startGateway } from '../../support/gateway-process.ts'
import { remoteRadio } from '../../support/remote-radio.ts'
import { expectPeers, startMember } from '../../support/site-process.ts'
import { stockClient } from '../../support/stock-client.ts'

const [LOUD, FAINT] = ['c4:7c:8d:6a:10:07', 'c4:7c:8d:6a:10:08']
const site = {
  places: { 'home.hall': { label: HOSTILE }, 'home.cafe': { label: 'Café' } },
  receivers: { hall: { place: 'home.hall' } },
}
const follow = (page, name) => page.getByRole('main').getByRole('link', { name, exact: true }).click()
const choose = (page, label, option) => page.getByLabel(label, { exact: true }).selectOption({ label: option })

test('an installer pairs, changes, replaces, imports and unpairs devices', async () => {
  const gateway = await startGateway({ config: config(), site })
  const { page, faults, api } = await visit(gateway)
  const questions = []
  page.on('dialog', (dialog) => questions.push(dialog.message()) && dialog.accept())
  let button = ''
  await remoteRadio(gateway, 'hall', () => [
    { address: LOUD, rssi: -50, data: bthome(battery(90)) + localName('<img src=x>') },
    { address: FAINT, rssi: -80, data: bthome(battery(77) + button) },
  ])
  await open(page, 'Pair')
  for (const text of ['<img src=x>', FAINT]) await see(page, text)
  button = PRESS
  const top = page.locator('tbody tr').first()
  await top.getByText(FAINT).waitFor()
  button = ''
  await top.getByRole('button', { name: 'Choose' }).click()
  await fill(page, 'Name', ' pendant/7 ')
  await fill(page, 'Label', HOSTILE)
  await choose(page, 'Home', 'Café')
  await press(page, 'Pair')
  await see(page, 'is paired')

  await press(page, 'MQTT sensor')
  await (await stockClient(gateway.url)).publishAsync('zigbee2mqtt/fridge', '{"temperature":4}', {
    qos: 1,
    retain: true,
  })
  await press(page, 'Choose')
  await choose(page, 'Fixed place', HOSTILE)
  await press(page, 'Pair')
  await see(page, 'fridge is paired')
  expect(await api('GET /api/device?name=fridge')).toMatchObject({ profile: 'zigbee2mqtt', place: 'home.hall' })

  await open(page, 'Devices')
  await fill(page, 'Search', 'cafe online 7')
  await eventually(async () => expect(await page.locator('tbody tr').count()).toBe(1))
  await fill(page, 'Search', 'cafe 10')
  await see(page, 'Nothing matches')
  await fill(page, 'Search', FAINT)
  await top.getByRole('link').first().click()
  await page.locator('.uplot').first().waitFor()
  await follow(page, 'Change')
  expect(await page.getByLabel('Label').inputValue()).toBe(HOSTILE)
  await fill(page, 'Offline after', 'soon')
  await press(page, 'Save')
  await see(page, 'Offline after: ')
  await fill(page, 'Offline after', '10min')
  await press(page, 'Save')
  await follow(page, 'Replace')
  await page.getByRole('row', { name: LOUD }).getByRole('button').click()
  await press(page, 'Replace')
  await see(page, 'is replaced')
  expect(questions).toEqual([expect.stringContaining('is still working')])
  const replaced = { address: LOUD, label: HOSTILE, home: 'home.cafe', settings: { silentAfter: '10min' } }
  expect(await api('GET /api/device?name=pendant/7')).toMatchObject(replaced)

  await follow(page, 'Import a CSV')
  const buffer = Buffer.from(`Name,MAC,Room\nspare,${FAINT},Café\n`)
  await page.getByLabel("The supplier's file").setInputFiles({ name: 'box.csv', mimeType: 'text/csv', buffer })
  await see(page, 'Say which, under')
  await choose(page, 'A room in the file is', 'Where the wearer belongs')
  await see(page, 'Home: Café')
  await press(page, 'Import 1 device')
  await follow(page, 'Show the list')
  await follow(page, 'spare')
  await press(page, 'Unpair')
  await follow(page, 'fridge')
  expect((await api('GET /api/devices')).devices.map(({ name }) => name)).toEqual(['fridge', 'pendant/7'])
  expect([faults, await page.locator('main img').count()]).toEqual([[], 0])
})

test('an admin keeps radios, users and handsets while a gateway is down', async () => {
  const hall = await startMember('hall', {}, { config: config(), site })
  const lounge = await startMember('lounge', { mesh: [hall.address] }, { config: config() })
  await expectPeers(hall, ['lounge'])
  const visitor = await visit(hall)
  const { page, faults, api } = visitor
  page.on('dialog', (dialog) => dialog.accept())

  await open(page, 'Radios')
  await follow(page, 'Add a radio')
  await choose(page, 'Make', 'ESPresense')
  await fill(page, 'Name', 'node-1')
  await press(page, 'Add radio')
  await follow(page, 'Change')
  await choose(page, 'Place', HOSTILE)
  await press(page, 'Save')
  await page.getByRole('link', { name: HOSTILE }).waitFor()
  expect((await api('GET /api/radios')).radios.at(-1)).toMatchObject({ profile: 'espresense', place: 'home.hall' })
  await press(page, 'Remove')
  await page.getByRole('link', { name: 'Add a radio' }).waitFor()
  expect((await api('GET /api/radios')).radios.map(({ receiver }) => receiver)).toEqual(['hall'])

  await open(page, 'Users')
  await follow(page, 'Add a user')
  await fill(page, 'Name', HOSTILE)
  for (const label of ['Password', 'Password again']) await fill(page, label, 'a long password')
  await page.getByLabel('May run code').check()
  await press(page, 'Add user')
  await follow(page, HOSTILE)
  await fill(page, 'May read only', 'menu/#\n waypost/reading/# ')
  await press(page, 'Save')
  await see(page, 'menu/#, waypost/reading/#')
  await see(page, 'runs code')
  await follow(page, 'ann')
  await press(page, 'Remove')
  await see(page, 'last admin')

  await lounge.stop()
  const { link } = await setUpHandset(visitor, 'staff-1')
  expect(new URLSearchParams(link.hash).getAll('server')).toEqual([hall.urls[1], lounge.urls[1]])
  await press(page, 'Done')
  for (const text of ['to hall', 'no alert names it']) await see(page, text)
  await follow(page, 'staff-1')
  await follow(page, 'Replace the phone')
  await see(page, 'lounge does not answer')
  await press(page, 'Make its QR code')
  await press(page, 'Done')
  await see(page, 'not connected')
  await press(page, 'Remove')
  await see(page, 'There is no handset yet')
  expect(faults).toEqual([])
})
