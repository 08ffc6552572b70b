import { expect, test } from 'vitest'
import { useFolder } from '../../gateway/cli/use-folder.ts'
import { loadConfig } from '../../gateway/config/load-config.ts'
import { Discovery } from '../../gateway/services/home-assistant/discovery.ts'
import { configTopic } from '../../gateway/services/home-assistant/entities.ts'
import { writeConfig } from './config-folder.ts'

test('a device that was unpaired while the gateway was stopped loses its entities, and no other does', async () => {
  const { config } = loadConfig(writeConfig('name: hall\ndata: data\n'))
  const announced = () =>
    useFolder(config, async (core) => {
      await new Discovery(core).start()
      await new Promise((settled) => core.journal.whenSettled(settled))
      return ['lost', 'kept', 'foreign'].filter((name) => core.retained.get(configTopic(name, 'room')))
    })
  await useFolder(config, async (core) => {
    core.registry.set('devices', 'lost', { address: 'c4:7c:8d:6a:10:07' })
    core.registry.set('devices', 'kept', { address: 'c4:7c:8d:6a:10:08' })
    core.publish({ topic: configTopic('foreign', 'room'), body: {}, qos: 1, retain: true, publisher: 'bridge' })
  })
  expect(await announced()).toEqual(['lost', 'kept', 'foreign'])
  await useFolder(config, async (core) => core.pairing.unpair('lost'))
  expect(await announced()).toEqual(['kept', 'foreign'])
})

test('discovery starts though abandoned sessions have filled limits.sessions', async () => {
  const { config } = loadConfig(writeConfig('name: hall\ndata: data\nlimits: { sessions: 2 }\n'))
  await useFolder(config, async (core) => {
    const connection = { window: 1, writable: false, send: () => false, release() {}, evict() {} }
    for (const id of ['phone-1', 'phone-2']) core.sessions.connect({ id, cleanStart: false, expiryMs: 1e9 }, connection)
  })
  await expect(useFolder(config, (core) => new Discovery(core).start())).resolves.toBeUndefined()
})
