import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { stringify } from 'yaml'
import { program } from '../../support/gateway-process.ts'
import { privateLan } from '../../support/private-lan.ts'
import { SECRET } from '../../support/site-process.ts'

const waypost = (...args) => [process.execPath, program, ...args, '--config', 'waypost.yaml']

function startMemberOn(machine, name, overlay) {
  const config = { name, data: 'data', console: false, overlay: { secret: SECRET, ...overlay } }
  writeFileSync(join(machine.folder, 'waypost.yaml'), stringify(config))
  return machine.start(waypost('run'))
}

test('a wildcard listen address is completed from the socket', async () => {
  const { addMachine } = await privateLan()
  const [hall, lounge] = [await addMachine(2), await addMachine(3)]
  const first = startMemberOn(hall, 'hall', { listen: `${hall.address}:7883` })
  await first.logs('is listening on')
  startMemberOn(lounge, 'lounge', { listen: '0.0.0.0:7884', mesh: [`${hall.address}:7883`] })
  await first.logs('Linked to gateway "lounge"')

  const listed = JSON.parse(await hall.run(waypost('gateway', 'list', '--json')))
  expect(listed[1]).toMatchObject({ name: 'lounge', state: 'linked', address: `${lounge.address}:7884` })
})
