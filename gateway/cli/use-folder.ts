import { statSync } from 'node:fs'
import type { Answer } from '../admin/control/control.ts'
import { controlOf } from '../admin/gateway-control.ts'
import type { Logger } from '../base/logger.ts'
import { Core } from '../broker/core.ts'
import type { Config } from '../config/load-config.ts'
import { stderrLogger } from '../runtime/stderr-logger.ts'
import { SystemClock } from '../runtime/system-clock.ts'
import { SqliteStore } from '../store/sqlite-store.ts'
import { notOwner } from './not-owner.ts'

export function askFolder(config: Config, name: string, args: unknown): Promise<Answer> {
  return useFolder(config, (core) => {
    process.stderr.write(`No gateway is running on ${config.data}, so the folder is used directly.\n`)
    return controlOf(core).answer(name, args)
  })
}

export function openFolder(config: Config): ReturnType<typeof SqliteStore.open> {
  const owner = statSync(config.data, { throwIfNoEntry: false })?.uid
  // Files that root made here would lock the gateway out of its own folder.
  if (owner !== undefined && owner !== 0 && process.getuid?.() === 0) throw notOwner(config.data)
  return SqliteStore.open(config.data, quietLogger(), config.name)
}

/** Runs a core with no listeners, links or radios on the data folder, for the length of `work`. */
export async function useFolder<Result>(
  config: Config,
  work: (core: Core, store: SqliteStore) => Promise<Result>,
): Promise<Result> {
  const { store, stored } = await openFolder(config)
  const clock = new SystemClock(() => store.runningMs())
  try {
    const core = new Core({ ...config, site: undefined }, { store, stored, clock, logger: quietLogger() })
    const result = await work(core, store)
    await new Promise<void>((resolve) => core.stop(resolve))
    return result
  } finally {
    clock.stop()
    await store.close()
  }
}

function quietLogger(): Logger {
  return { ...stderrLogger(), info: () => {} }
}
