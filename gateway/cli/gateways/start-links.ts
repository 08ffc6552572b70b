import type { StoredRecord } from '../../log/store.ts'
import { addressText } from '../../site/membership.ts'
import { type LinkSettings, Switchboard } from '../../transport/switchboard.ts'
import type { Core } from '../core.ts'

/** Throws if `overlay.listen` cannot be listened on. */
export async function startLinks(
  settings: LinkSettings,
  core: Core,
  records: readonly StoredRecord[],
): Promise<Switchboard> {
  const { name, overlay, registry, journal, clock, logger } = core
  const parts = { name, origin: core.log.origin, overlay, registry, journal, records, clock, logger }
  const switchboard = new Switchboard(settings, parts)
  await switchboard.start()
  if (switchboard.address) logger.info(`Other gateways can link to ${addressText(switchboard.address)}`)
  return switchboard
}
