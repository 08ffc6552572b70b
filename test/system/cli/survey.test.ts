import { execFile } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { listed, radio, site } from '../../cli/surveyed-site.ts'
import { program, startGateway } from '../../support/gateway-process.ts'
import { command } from '../../support/site-process.ts'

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
