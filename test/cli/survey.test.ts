import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { eventually } from '../support/gateway-process.ts'
import { command, expectPeers, startMember } from '../support/site-process.ts'
import { listed, radio, site } from './surveyed-site.ts'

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
