import { setTimeout as sleep } from 'node:timers/promises'
import type { Core } from '../broker/core.ts'
import type { StoredRecord } from '../log/store.ts'

/** A record that says that the folder was restored, and has not been compared with the site since. */
export const RESTORED_KIND = 'restored'
const WAIT_MS = 10_000
const POLL_MS = 50

/** Holds up the start after a restore, so that no client or sensor meets users and rules that the site has removed. */
export async function rejoin(core: Core, records: readonly StoredRecord[], hasLinks: boolean): Promise<void> {
  const restored = records.find(({ kind }) => kind === RESTORED_KIND)
  if (!restored) return
  const { registry, overlay, journal, logger } = core
  const hasOthers = hasLinks && [...registry.all('gateways').keys()].some((name) => name !== core.name)
  const isUpToDate = (): boolean => !hasOthers || overlay.hasHeardFromSite
  for (let waitedMs = 0; !isUpToDate() && waitedMs < WAIT_MS; waitedMs += POLL_MS) await sleep(POLL_MS)
  if (isUpToDate()) journal.remove(RESTORED_KIND, '')
  else
    logger.warn(
      `No other member has answered. Until one does, users and settings are as they were at ${restored.value}.`,
    )
}
