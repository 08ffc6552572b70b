import { spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { writeConfig } from '../../cli/config-folder.ts'
import { eventually, program } from '../../support/gateway-process.ts'
import { startMesh } from '../../support/site-process.ts'
import { stockClient } from '../../support/stock-client.ts'

const manual = readFileSync('docs/guides/profiles.md', 'utf8')
const [probe, coldRoom] = Array.from(manual.matchAll(/```yaml\n(.*?)```/gs), ([, yaml]) => yaml)
const waypost = (args, input) => spawnSync(process.execPath, [program, ...args], { input, encoding: 'utf8' })

test('profiles imported at one gateway read devices at another', async () => {
  const [hall, lounge] = await startMesh('hall', 'lounge')
  const devices =
    'devices:\n  probe: { address: "c0:00:00:00:00:01" }\n  store-2: { topic: plant/store-2, profile: cold-room }'
  for (const yaml of [probe, coldRoom, devices]) {
    expect(waypost(['site', 'import', writeConfig(yaml), '--config', hall.configFile])).toMatchObject({ status: 0 })
  }
  const client = await stockClient(lounge.url)
  const readings = new Map()
  client.on('message', (topic, payload) => readings.set(topic, JSON.parse(payload)))
  await client.subscribeAsync('waypost/reading/#')
  await eventually(() => {
    client.publish('plant/store-2', '{"door":"ajar"}')
    client.publish('waypost/sighting/shed', '{"address":"c0:00:00:00:00:01","rssi":-60,"data":"08ffffff016af86400"}')
    expect(readings.get('waypost/reading/store-2')).toMatchObject({ profile: 'cold-room', open: true })
    expect(readings.get('waypost/reading/probe')).toMatchObject({ profile: 'acme-probe', temperature: -19.42 })
  })
})
