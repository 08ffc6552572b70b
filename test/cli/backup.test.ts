import { statSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { CopyHold } from '../../gateway/store/backup/copy-hold.ts'
import { Database } from '../../gateway/store/database.ts'
import { eventually, startGateway, temporaryFolder } from '../support/gateway-process.ts'
import { publishAt, upTo } from '../support/roaming-handset.ts'
import { command } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'
import { addUser } from '../support/user-command.ts'
import { emptyMachine } from './empty-machine.ts'

test('a backup taken under load has all that was acknowledged, in order, and the users', async () => {
  const gateway = await startGateway()
  const ann = await addUser(gateway, 'ann', 'handset')
  const publisher = await stockClient(gateway.url)
  let acknowledged = 0
  const publish = async () => {
    await publisher.publishAsync('count', `${acknowledged}`, { qos: 1 })
    acknowledged++
  }
  while (acknowledged < 50) await publish()
  const file = join(gateway.folder, 'backup')
  let outcome: unknown
  command(gateway, 'backup', file).then((result) => (outcome = result))
  while (!outcome) await publish()
  expect(outcome).toMatchObject({ code: 0 })
  expect(statSync(file).mode & 0o777).toBe(0o600)
  await gateway.stop()

  const machine = emptyMachine()
  expect(await command(machine, 'restore', file)).toMatchObject({ code: 0 })
  const restored = await startGateway({ folder: machine.folder })
  await restored.stop()
  await restored.start()
  const reader = await stockClient(restored.url, ann)
  await reader.subscribeAsync('$past/1h,site/count', { qos: 1 })
  await publishAt(restored, 'count', [-1])
  await eventually(() => expect(reader.bodies().at(-1)).toBe(-1))
  const past = reader.bodies().slice(0, -1)
  expect(past).toEqual(upTo(Math.max(50, past.length)))
  expect(restored.log).not.toContain('damaged')
})

test('a hold that is not renewed lapses, and the copier is told', async () => {
  const database = new Database(join(temporaryFolder(), 'waypost.db'), () => {})
  onTestFinished(() => database.close())
  const hold = new CopyHold(1)
  hold.begin('dead', database)
  await sleep(5)
  expect(() => hold.renew('dead', database)).toThrow('changed while it was being copied')
  hold.begin('next', database)
})
