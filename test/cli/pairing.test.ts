import { execFile } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { stringify } from 'yaml'
import { readSupplierCsv } from '../../gateway/cli/pairing/supplier-csv.ts'
import { battery, encryptedBthome } from '../support/bthome-frames.ts'
import { eventually, program, startGateway, temporaryFolder } from '../support/gateway-process.ts'
import { remoteRadio } from '../support/remote-radio.ts'
import { command } from '../support/site-process.ts'

const [A, B, C] = ['c4:7c:8d:6a:10:01', 'c4:7c:8d:6a:10:02', 'c4:7c:8d:6a:10:03']
const KEY = '7475a4a77584401780ffc3ee62dd353c'
const site = { places: { kitchen: {} }, receivers: { door: { place: 'kitchen' } } }

const listed = async (gateway) => JSON.parse((await command(gateway, 'devices', '--json')).stdout)

function csv(content) {
  const file = join(temporaryFolder(), 'list.csv')
  writeFileSync(file, content)
  return file
}

test.each([
  `name,address,key\nfridge,${A},${KEY}\n`,
  `\ufeffOrder 17;;\r\n\r\nMAC Address;Device Name;Bind Key\r\nC47C8D6A1001;fridge;${KEY}\r\n;;\r\n`,
  `Name\tBLE MAC\tAES key\tModel\nfridge\t="C4-7C-8D-6A-10-01"\t${KEY}\tS1`,
  `Serial No.,Name,BD_ADDR,bindkey\n9,fridge,c47c.8d6a.1001,${KEY}\nSerial No.,Name,BD_ADDR,bindkey\n`,
])('a list reads the same however it is saved: %j', (content) => {
  expect(readSupplierCsv(csv(content), 'tag')).toEqual([
    { line: expect.any(Number), name: 'fridge', settings: { address: A, key: KEY } },
  ])
})

test('a row with no name is called by its serial number or identity', () => {
  const uuid = 'E2C56DB5-DFFB-48D2-B060-D0F5A71096E0'
  const rows = readSupplierCsv(csv(`SN,MAC,UUID,Major,Minor\n41,${A},${uuid},1,1\n,${B},,,\n,,${uuid},1,8\n`), 'tag')
  expect(rows.map(({ name, settings }) => [name, settings])).toEqual([
    ['tag-41', { address: A }],
    ['tag-6a1002', { address: B }],
    ['tag-1-8', { ibeacon: `${uuid}/1/8` }],
  ])
})

test.each(['1.23457E+11', '1,23457E+11', '1122334455', '112233445566.00', '112,233,445,566'])(
  'the address %s is blamed on the spreadsheet',
  (cell) => {
    const read = () => readSupplierCsv(csv(`name;mac\na;${A}\nb;${cell}\n`), 'tag')
    expect(read).toThrow(`list.csv:3: address "${cell}" was turned into a number by a spreadsheet`)
  },
)

test('with the gateway stopped, a list is paired whole or not at all', async () => {
  const gateway = await startGateway({ site })
  await gateway.stop()
  const good = `name,mac,room\nfridge,${A},kitchen\nbadge,${B},\n`
  const refused = await command(gateway, 'pair', '--csv', csv(`${good}twin,${A},\nlost,${C},kitchn\nslip,${KEY},\n`))
  expect(refused.code).toBe(2)
  expect(refused.stderr).toContain('list.csv:4: address: device "fridge" has the same address.')
  expect(refused.stderr).toContain('list.csv:5: place: the site has no place "kitchn". Did you mean "kitchen"?')
  expect(refused.stderr).toMatch(/list.csv:6: address: .* not what looks like a key/)
  const trial = await command(gateway, 'pair', '--csv', csv(good), '--dry-run')
  expect(trial.stdout).toBe('Would pair "fridge".\nWould pair "badge".\n')
  expect((await command(gateway, 'pair', '--csv', csv(good))).stdout).toBe('Paired "fridge".\nPaired "badge".\n')
  expect((await command(gateway, 'pair', '--csv', csv(good))).stdout).toContain('Already paired: "fridge".')
  expect((await command(gateway, 'unpair', 'badge')).code).toBe(0)
  expect(await listed(gateway)).toMatchObject([{ name: 'fridge', address: A, place: 'kitchen', lastSeen: null }])
})

test('a key from standard input is checked, and never shown', async () => {
  const gateway = await startGateway({ site })
  const frame = encryptedBthome({ address: A, key: KEY }, 7, battery(61))
  await remoteRadio(gateway, 'door', () => [{ address: A, rssi: -50, data: frame }])
  const args = [program, 'pair', 'fridge', '--address', A, '--key-stdin', '--config', gateway.configFile]
  const pairWith = (key) =>
    new Promise((resolve) => {
      execFile(process.execPath, args, (error, out, err) => resolve(`${error?.code ?? 0} ${err}${out}`)).stdin.end(key)
    })
  expect(await pairWith(KEY.replace('7', '8'))).toMatch(/^1 waypost: The key does not open/)
  expect(await pairWith(KEY.slice(1))).toBe('2 --key: expected 32 or 24 hex digits.\n')
  expect(await pairWith(`${KEY.toUpperCase()}\r\n`)).toBe('0 The key is right.\nPaired "fridge".\n')
  await eventually(async () => {
    expect((await command(gateway, 'devices')).stdout).toMatch(/fridge +- +\S+ with key +yes +\S+Z +61% +kitchen/)
  })
  expect(JSON.stringify([await listed(gateway), gateway.log])).not.toContain(KEY)
})

test('what was paired or replaced by command survives a changed site.yaml', async () => {
  const gateway = await startGateway({ site: { ...site, devices: { badge: { address: A, label: 'Old' } } } })
  await command(gateway, 'pair', 'boiler', '--topic', 'zigbee2mqtt/boiler', '--profile', 'zigbee2mqtt')
  await command(gateway, 'pair', 'phone', '--irk', KEY, '--carried-by', 'nurse')
  expect((await command(gateway, 'pair', 'badge', '--replace', '--address', B)).stdout).toBe('Replaced "badge".\n')
  await gateway.stop()
  const edited = { ...site, devices: { badge: { address: A, label: 'New' } } }
  writeFileSync(join(gateway.folder, 'site.yaml'), stringify(edited))
  await gateway.start()
  expect(await listed(gateway)).toMatchObject([
    { name: 'badge', address: B, label: 'New' },
    { name: 'boiler', topic: 'zigbee2mqtt/boiler' },
    { name: 'phone', hasIrk: true, carriedBy: 'nurse' },
  ])
})
