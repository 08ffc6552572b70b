import { FRAME_COUNTERS } from '../../devices/decoding/frame-counters.ts'
import { gatewayOf } from '../../log/origin.ts'
import { HISTORY } from '../../log/retention.ts'
import { StoredRecords } from '../../log/stored-records.ts'
import { CORRECTIONS } from '../../log/true-times.ts'
import { formerOriginsRecord } from '../../overlay/links/routes.ts'
import { RESTORED } from '../../overlay/mesh/lineage.ts'
import { CLEARED } from '../../overlay/mesh/tombstones.ts'
import { RETAINED } from '../../sessions/retained.ts'
import { isRegistryRecord, REGISTRY } from '../../site/registry/registry.ts'
import type { BackupFile } from '../../store/backup/backup-file.ts'
import { decodeRecords } from '../../store/batch-codec.ts'
import type { EncodedRecord, OriginRow } from '../../store/database.ts'
import { encodeValue } from '../../store/value-codec.ts'
import { rulesOfLoneGateway, rulesOfMember } from './restored-rules.ts'

/**
 * The kinds of record that are safe when stale: the site's newer version replaces each. The rest say what was owed
 * to sessions and peers at the time, which would be delivered a second time.
 */
const KEPT_KINDS = [REGISTRY, RETAINED, CLEARED, FRAME_COUNTERS, HISTORY, CORRECTIONS].map(({ name }) => name)

interface RestoredState {
  origins: OriginRow[]
  records: EncodedRecord[]
  /** The other members that the backup knows of. */
  members: string[]
}

/** What a gateway goes on from, as a new origin. Its former origins are history, and nothing more comes of them. */
export function restoredState({ label, origins: all, records: stored }: BackupFile, nowMs: number): RestoredState {
  const origins = all.filter(({ id }) => gatewayOf(id) === label.gateway)
  const gatewayRecords = stored.filter(({ kind, key }) => kind === REGISTRY.name && key.startsWith('record/gateways/'))
  const members = new StoredRecords(decodeRecords(gatewayRecords))
    .all(REGISTRY)
    .map(([, value]) => value)
    .filter(isRegistryRecord)
    .filter(({ name, value }) => value !== undefined && name !== label.gateway)
    .map(({ name }) => name)
  // With no memory of the site file, its next reading only adds, and cannot undo what the site has done since.
  const isSiteFileMemory = ({ kind, key }: EncodedRecord): boolean =>
    kind === REGISTRY.name && !key.startsWith('record/')
  const kept = stored.filter(
    (each) => KEPT_KINDS.includes(each.kind) && !(members.length > 0 && isSiteFileMemory(each)),
  )
  const heads = Object.fromEntries(origins.map(({ id, head }) => [id, head]))
  const ageMs = Math.max(0, nowMs - Date.parse(label.time))
  const rules = members.length > 0 ? rulesOfMember(stored, heads) : rulesOfLoneGateway(stored, heads, ageMs)
  const added = [formerOriginsRecord(origins), { kind: RESTORED.name, key: '', value: label.time }]
  return {
    origins,
    members,
    records: [...kept, ...rules, ...added.map((each) => ({ ...each, value: encodeValue(each.value) }))],
  }
}
