import { execFile } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { eventually, program, startGateway } from '../support/gateway-process.ts'
import { command, expectPeers, startMember } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'

const address = 'c4:7c:8d:00:00:01'
const site = {
  places: { hall: {}, lounge: {}, porch: {} },
  receivers: { east: { place: 'hall' }, west: { place: 'lounge' } },
  devices: { badge: { address } },
}

/** A remote radio that hears the badge until the test ends. */
async function radio(gateway, receiver, rssi) {
  const client = await stockClient(gateway.url)
  const timer = setInterval(() => client.publish(`waypost/sighting/${receiver}`, JSON.stringify({ address, rssi })), 50)
  onTestFinished(() => clearInterval(timer))
  return client
}

const listed = async (gateway) => JSON.parse((await command(gateway, 'survey', '--list', '--json')).stdout)

test("a survey at any gateway hears the whole site's radios, is copied, and moves the badge", async () => {
  const first = await startMember('first', {}, { site })
  const second = await startMember('second', { mesh: [first.address] })
  await expectPeers(second, ['first'])
  const watcher = await radio(first, 'east', -70)
  await radio(second, 'west', -82)
  await watcher.subscribeAsync('waypost/location/badge')
  const placeNow = () => watcher.bodies('waypost/location/badge').at(-1)?.place
  await eventually(() => expect(placeNow()).toBe('hall'))

  const csv = join(first.folder, 'survey.csv')
  writeFileSync(csv, 'time,receiver,rssi,place\n1,east,-40,hall\n1,west,-90,hall\n')
  expect((await command(first, 'survey', '--import', csv)).stdout).toBe('Imported 1 point.\n')
  // One of the two does not own the badge.
  for (const gateway of [first, second]) {
    await eventually(async () => {
      const { stdout, stderr } = await command(
        gateway,
        'survey',
        '--device',
        'badge',
        '--place',
        'porch',
        '--for',
        '1s',
      )
      expect(stdout, stderr).toMatch(/^Saved porch from \d+ sightings: east -70, west -82\n$/)
    })
  }
  await eventually(() => expect(placeNow()).toBe('porch'))
  await eventually(async () => expect(await listed(second)).toMatchObject([{ place: 'hall' }, { place: 'porch' }]))
})

test('a guided walk takes spots, whole places and mistakes, and its export imports again', async () => {
  const gateway = await startGateway({ site })
  await radio(gateway, 'east', -60)
  const args = [program, 'survey', '--device', 'badge', '--for', '1500ms', '--config', gateway.configFile]
  const prompts = await new Promise((resolve) => {
    execFile(process.execPath, args, (_, __, stderr) => resolve(stderr)).stdin.end('what\n1,5; 2\nn\n\nq\n')
  })
  expect(prompts).toMatch(/1\/3 Go to hall.*Type nothing.*2\/3 Go to lounge.*3\/3 Go to porch/s)
  const points = await listed(gateway)
  expect(points).toMatchObject([{ place: 'hall', x: 1.5, y: 2, levels: { east: -60 } }, { place: 'lounge' }])

  await gateway.stop()
  const csv = join(gateway.folder, 'survey.csv')
  writeFileSync(csv, (await command(gateway, 'survey', '--export')).stdout)
  expect((await command(gateway, 'survey', '--clear', '--place', 'hall')).stdout).toBe('Removed 1 point.\n')
  await command(gateway, 'survey', '--import', csv)
  expect(await listed(gateway)).toEqual(points)
  expect((await command(gateway, 'survey', '--device', 'badge')).stderr).toContain('no gateway is running')
})

test('a survey that cannot be made says why, and saves nothing', async () => {
  const gateway = await startGateway({ site })
  for (const [args, code, cause] of [
    ['--device badge --place hall --for 300ms', 1, 'badge was heard 0 times'],
    ['--device bagde --place hall', 1, 'no device "bagde" is paired'],
    ['--device badge --place lounj', 2, 'the site has no place "lounj"'],
    ['--device badge --at 1,2', 2, '--at needs --device and --place'],
    ['--place hall', 2, 'name the badge'],
  ]) {
    const stderr = expect.stringContaining(cause)
    expect(await command(gateway, 'survey', ...args.split(' '))).toMatchObject({ code, stderr })
  }
  expect(await listed(gateway)).toEqual([])
})
