import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { config, fill, HOSTILE, open, press, see, visit } from '../../support/browser.ts'
import { basic, callConsole } from '../../support/console-client.ts'
import { startGateway } from '../../support/gateway-process.ts'
import { command } from '../../support/site-process.ts'
import { stockClient } from '../../support/stock-client.ts'
import { addUser } from '../../support/user-command.ts'
import { learningSite, louder, swapped } from '../../tracking/learning-site.ts'

const [LOUD, CORNER, FAR_CORNER] = ['f0.r2-0', 'f0.r0-0', 'f0.r4-1']
const BADGES = 30
/** A little over the time that the calibrator sums sightings for. */
const ROUND_MS = 1600

async function warnings(gateway) {
  const { findings } = JSON.parse((await command(gateway, 'doctor', '--json')).stdout)
  return findings
    .filter(({ check, level }) => check === 'locating' && level === 'warning')
    .map(({ message }) => message)
}

test('doctor and the console name planted faults, after a restart too, until they are mended', async () => {
  const { site, hear, tour } = learningSite({ columns: 5, rows: 2 }, (building) => {
    louder(LOUD, 20)(building)
    swapped(CORNER, FAR_CORNER)(building)
  })
  site.places[LOUD].label = HOSTILE
  const addresses = Array.from({ length: BADGES }, (_, index) => `c4:7c:8d:6a:10:${10 + index}`)
  for (const [index, address] of addresses.entries()) site.devices[`badge-${index}`] = { address }
  const gateway = await startGateway({ config: config(), site })
  expect(await warnings(gateway)).toEqual([])

  const radios = await stockClient(gateway.url)
  const tours = addresses.map(() => tour())
  const walk = async (from, to) => {
    for (let round = from; round < to; round++) {
      for (const [index, address] of addresses.entries()) {
        const spot = tours[index][(index + 3 * (round >> 1)) % tours[index].length]
        for (const { receiver, rssi } of Array.from({ length: 12 }, () => hear(spot)).flat())
          radios.publish(`waypost/sighting/${receiver}`, JSON.stringify({ address, rssi }))
      }
      await radios.publishAsync('round', '', { qos: 1 })
      await sleep(ROUND_MS)
    }
  }
  await walk(0, 10)
  const faults = [
    `The radio "${CORNER}" is listed in "r0-0", but seems to be near`,
    `The radio "${LOUD}" in "${HOSTILE}" hears about`,
    `The radio "${FAR_CORNER}" is listed in "r4-1", but seems to be near`,
  ]
  const found = await warnings(gateway)
  expect(found).toEqual(faults.map((text) => expect.stringContaining(text)))
  await radios.endAsync()
  await gateway.stop()
  await gateway.start()
  expect(await warnings(gateway)).toEqual(found)

  const { page, faults: pageFaults } = await visit(gateway)
  await see(page, faults[0])
  await open(page, 'Radios')
  for (const text of faults) await see(page, text)
  await page.getByRole('link', { name: LOUD }).last().click()
  await see(page, 'Found to hear')
  const [, offset] = /set its signal offset to (-\d+)/.exec(await page.getByRole('main').innerText())
  await page.getByRole('link', { name: 'Change' }).click()
  await page.locator('summary').click()
  await fill(page, 'Signal offset', offset)
  await press(page, 'Save')
  await see(page, `${offset} dB`)
  expect(await warnings(gateway)).toEqual([found[0], found[2]])
  expect(pageFaults).toEqual([])

  const user = await addUser(gateway, 'cook', 'service')
  expect((await callConsole(gateway, 'GET /api/radios', basic(user))).body.advice).toEqual([])
})
