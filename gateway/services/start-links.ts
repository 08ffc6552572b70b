import { addressText } from '../base/socket-ends.ts'
import type { Core } from '../broker/core.ts'
import type { Config } from '../config/load-config.ts'
import { readTextFile } from '../config/read-text-file.ts'
import { isDeliverable } from '../endpoint/deliverable.ts'
import type { Gap } from '../feeds/gap.ts'
import type { StoredRecords } from '../log/stored-records.ts'
import { Grants } from '../transport/grants.ts'
import { SecretRotation } from '../transport/secret-rotation.ts'
import { Switchboard } from '../transport/switchboard.ts'

const STREAM_AGE_MS = 7 * 86_400_000
const STREAM_BYTES = 1e9

export interface RunningLinks {
  switchboard: Switchboard
  rotation: SecretRotation
  hasUplink: boolean
}

/** Throws if `overlay.listen` cannot be listened on. */
export async function startLinks(config: Config, core: Core, records: StoredRecords): Promise<RunningLinks> {
  const { name, overlay, registry, journal, clock, logger } = core
  const parts = { name, origin: core.log.origin, overlay, registry, journal, records, clock, logger, isDeliverable }
  const switchboard = new Switchboard(config.overlay ?? {}, parts)
  const rotation = new SecretRotation(switchboard.secret, core)
  new Grants(switchboard, { ...parts, sharesAnonymous: config.mqtt.anonymous !== 'never' })
  core.health.include(() => {
    const versionProblems = switchboard.troubles.versionProblems()
    return versionProblems.length > 0 ? { versionProblems } : {}
  })
  await switchboard.start()
  if (switchboard.address) logger.info(`Other gateways can link to ${addressText(switchboard.address)}`)
  if (config.overlay?.backbone && !config.overlay.uplink) await offerToCarry(config.overlay.backbone, config, core)
  return { switchboard, rotation, hasUplink: config.overlay?.uplink !== undefined }
}

async function offerToCarry(urls: string[], { name, overlay }: Config, core: Core): Promise<void> {
  const { dialNats } = await import('../transport/nats/dial-nats.ts')
  const { age: ageMs = STREAM_AGE_MS, size: sizeBytes = STREAM_BYTES, ...rest } = overlay?.nats ?? {}
  const { clock, warnings, health } = core
  const onGap = (gap: Gap): void => health.noteLinkGap('link to the backbone', gap)
  core.overlay.backbone.use(
    dialNats(
      { ...rest, name, urls, ageMs, sizeBytes, routeBy: overlay?.routeBy, readText: readTextFile },
      { clock, warnings, isDeliverable, onGap },
    ),
  )
}
