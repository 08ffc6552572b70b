import { expect, test } from 'vitest'
import { OriginFile } from '../../gateway/store/origin-file.ts'
import { SEQ_BITS } from '../../gateway/store/schema.ts'
import { SqliteStore } from '../../gateway/store/sqlite-store.ts'
import { adapterHost } from '../support/adapter-host.ts'
import { temporaryFolder } from '../support/gateway-process.ts'

test('millions of starts lead to a new origin before the numbers run out', async () => {
  const folder = temporaryFolder()
  const { logger, log } = adapterHost()
  const start = async () => {
    const { store, stored } = await SqliteStore.open(folder, logger)
    await store.close()
    return stored
  }
  const { origin } = await start()
  const reserved = 2 ** (SEQ_BITS - 1)
  new OriginFile(folder).write({ origin, reserved })

  const next = await start()
  expect(next.heads).toEqual({ [origin]: reserved, [next.origin]: 0 })
  expect(next.origin).not.toBe(origin)
  expect(log.error).toEqual([])
})
