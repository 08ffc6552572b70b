import { randomUUID } from 'node:crypto'
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { askRunningGateway } from '../../../gateway/cli/ask-gateway.ts'
import { emptyMachine } from '../../cli/empty-machine.ts'
import { eventually, startGateway } from '../../support/gateway-process.ts'
import { publishAt, upTo } from '../../support/roaming-handset.ts'
import { command } from '../../support/site-process.ts'
import { stockClient } from '../../support/stock-client.ts'

const failure = (code, text) => ({ code, stderr: expect.stringContaining(text) })

test('while the file is held it does not change, and acknowledged messages outlive a kill', async () => {
  const gateway = await startGateway()
  const hold = (id) => askRunningGateway({ data: gateway.data }, 'backup hold', { id, step: 'begin' })
  await hold(randomUUID())
  await expect(hold(randomUUID())).rejects.toThrow('another backup is under way')
  const before = readFileSync(join(gateway.data, 'waypost.db'))
  await publishAt(
    gateway,
    'bulk',
    upTo(60).map(() => 'x'.repeat(100_000)),
  )
  await publishAt(gateway, 'last', ['kept'], { retain: true })
  expect(readFileSync(join(gateway.data, 'waypost.db')).equals(before)).toBe(true)
  await gateway.kill()
  await gateway.start()
  const reader = await stockClient(gateway.url)
  await reader.subscribeAsync('last')
  await eventually(() => expect(reader.texts()).toEqual(['kept']))
  expect(gateway.log).not.toContain('damaged')
})

test('a configuration that was saved as UTF-16 is restored as the same text', async () => {
  const [old, fresh] = [emptyMachine(), emptyMachine()]
  await (await startGateway({ folder: old.folder })).stop()
  const text = 'name: hall # Küche\ndata: data\n'
  writeFileSync(old.configFile, `\ufeff${text}`, 'utf16le')
  const file = join(old.folder, 'backup')
  expect(await command(old, 'backup', file)).toMatchObject({ code: 0 })
  expect(await command(fresh, 'restore', file)).toMatchObject({ code: 0 })
  expect(readFileSync(fresh.configFile, 'utf8')).toBe(text)
})

test('neither command overwrites unasked, and a damaged backup changes nothing', async () => {
  const gateway = await startGateway()
  await publishAt(gateway, 'note', ['to be spoilt'])
  const file = join(gateway.folder, 'backup')
  await gateway.stop()
  expect(await command(gateway, 'backup', file)).toMatchObject({ code: 0 })
  expect(await command(gateway, 'backup', file)).toMatchObject(failure(1, '--force'))
  expect(await command(gateway, 'backup', gateway.configFile, '--force')).toMatchObject(failure(2, 'own files'))
  expect(await command(gateway, 'restore', file)).toMatchObject(failure(1, '--force'))
  await gateway.start()
  expect(await command(gateway, 'restore', file, '--force')).toMatchObject(failure(1, 'in use'))

  const bytes = readFileSync(file)
  const spoilt = Buffer.from(bytes.toString('latin1').replaceAll('spoilt', 'SPOILT'), 'latin1')
  for (const content of [spoilt, bytes.subarray(0, bytes.length / 2), 'name: hall', '']) {
    const machine = emptyMachine()
    writeFileSync(join(machine.folder, 'bad'), content)
    expect(await command(machine, 'restore', join(machine.folder, 'bad'))).toMatchObject(
      failure(1, 'not a whole backup'),
    )
    expect(readdirSync(machine.folder)).toEqual(['bad'])
  }
  const other = emptyMachine()
  writeFileSync(other.configFile, 'name: lounge')
  expect(await command(other, 'restore', file)).toMatchObject(failure(2, 'a backup of gateway "hall"'))
})
