import { setTimeout as sleep } from 'node:timers/promises'
import type { Core } from '../broker/core.ts'
import type { StoredRecords } from '../log/stored-records.ts'
import { STARTUP_MS } from '../overlay/links/startup-wait.ts'
import { RESTORED } from '../overlay/mesh/lineage.ts'

const WAIT_MS = 10_000
const POLL_MS = 50

/** Holds up a first start among other members, so that no client finds the gateway without the site's users and sessions. */
export async function joinSite({ overlay }: Core): Promise<void> {
  await waitUntil(() => overlay.hasHeardFromSite, STARTUP_MS)
}

/** Holds up the start after a restore, so that no client or sensor meets users and rules that the site has removed. */
export async function rejoin(core: Core, records: StoredRecords, hasLinks: boolean): Promise<void> {
  const backupTime = records.get(RESTORED, '')
  if (backupTime === undefined) return
  const { registry, overlay, journal, logger } = core
  const hasOthers = hasLinks && [...registry.all('gateways').keys()].some((name) => name !== core.name)
  const isUpToDate = (): boolean => !hasOthers || overlay.hasHeardFromSite
  await waitUntil(isUpToDate, WAIT_MS)
  if (isUpToDate()) journal.remove(RESTORED, '')
  else
    logger.warn(`No other member has answered. Until one does, users and settings are as they were at ${backupTime}.`)
}

async function waitUntil(isMet: () => boolean, maxWaitMs: number): Promise<void> {
  for (let waitedMs = 0; !isMet() && waitedMs < maxWaitMs; waitedMs += POLL_MS) await sleep(POLL_MS)
}
