import { setTimeout as sleep } from 'node:timers/promises'
import type { Core } from '../broker/core.ts'
import type { StoredRecords } from '../log/stored-records.ts'
import { RESTORED } from '../overlay/mesh/lineage.ts'

const WAIT_MS = 10_000
const POLL_MS = 50

/** Holds up the start after a restore, so that no client or sensor meets users and rules that the site has removed. */
export async function rejoin(core: Core, records: StoredRecords, hasLinks: boolean): Promise<void> {
  const backupTime = records.get(RESTORED, '')
  if (backupTime === undefined) return
  const { registry, overlay, journal, logger } = core
  const hasOthers = hasLinks && [...registry.all('gateways').keys()].some((name) => name !== core.name)
  const isUpToDate = (): boolean => !hasOthers || overlay.hasHeardFromSite
  for (let waitedMs = 0; !isUpToDate() && waitedMs < WAIT_MS; waitedMs += POLL_MS) await sleep(POLL_MS)
  if (isUpToDate()) journal.remove(RESTORED, '')
  else
    logger.warn(`No other member has answered. Until one does, users and settings are as they were at ${backupTime}.`)
}
