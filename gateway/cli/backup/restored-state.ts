import { gatewayOf } from '../../log/origin.ts'
import { formerOriginsRecord } from '../../overlay/links/routes.ts'
import { RESTORED_KIND } from '../../runtime/rejoin.ts'
import type { RegistryRecord } from '../../site/registry/registry.ts'
import type { BackupFile } from '../../store/backup/backup-file.ts'
import type { EncodedRecord, OriginRow } from '../../store/database.ts'
import { decodeValue, encodeValue } from '../../store/value-codec.ts'

/**
 * The kinds of record that are safe when stale: the site's newer version replaces each. The rest say what was owed
 * to sessions and peers at the time, which would be delivered a second time.
 */
const KEPT_KINDS = ['registry', 'retained', 'device-counters', 'history']

interface RestoredState {
  origins: OriginRow[]
  records: EncodedRecord[]
  /** The other members that the backup knows of. */
  members: string[]
}

/** What a gateway goes on from, as a new origin. Its former origins are history, and nothing more comes of them. */
export function restoredState({ label, origins: all, records: stored }: BackupFile): RestoredState {
  const origins = all.filter(({ id }) => gatewayOf(id) === label.gateway)
  const members = stored
    .filter(({ kind, key }) => kind === 'registry' && key.startsWith('record/gateways/'))
    .map(({ value }) => decodeValue(value as Uint8Array) as RegistryRecord)
    .filter(({ name, value }) => value !== undefined && name !== label.gateway)
    .map(({ name }) => name)
  // With no memory of the site file, its next reading only adds, and cannot undo what the site has done since.
  const isSiteFileMemory = ({ kind, key }: EncodedRecord): boolean => kind === 'registry' && !key.startsWith('record/')
  const kept = stored.filter(
    (each) => KEPT_KINDS.includes(each.kind) && !(members.length > 0 && isSiteFileMemory(each)),
  )
  const added = [formerOriginsRecord(origins), { kind: RESTORED_KIND, key: '', value: label.time }]
  return { origins, members, records: [...kept, ...added.map((each) => ({ ...each, value: encodeValue(each.value) }))] }
}
