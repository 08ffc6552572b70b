import type { Clock } from '../log/clock.ts'
import { type PlaceDefinition, PlaceTree } from '../places/place-tree.ts'
import { AppliedSiteFile } from './applied-site-file.ts'
import type { DeviceDefinition } from './device-definition.ts'
import { withEdits } from './device-hardware.ts'
import { compareStamps, HybridClock, type Stamp } from './hybrid-clock.ts'
import type { Authority, Grant, Invitation, Member, Removal, RotatedSecret } from './membership.ts'
import type { PlanImage } from './plan-image.ts'
import type { ProfileDefinition } from './profile-definition.ts'
import { sameJson } from './same-json.ts'
import type { ScopeDefinition } from './scope-definition.ts'
import type { ArchiveDefinition, ReceiverDefinition, RuleDefinition, SiteDefinition } from './site-definition.ts'
import type { SurveyPoint } from './survey-point.ts'
import type { TypeDefinition } from './type-definition.ts'
import type { User } from './user.ts'

export const MAX_RECORDS_OF_A_KIND = 100_000
export const MAX_TOMBSTONES = 10_000

const RECORD_PREFIX = 'record/'

export interface CarrierTerms {
  export?: string[] | undefined
  users: string[]
}

interface RecordValues {
  places: PlaceDefinition
  receivers: ReceiverDefinition
  devices: DeviceDefinition
  profiles: ProfileDefinition
  rules: RuleDefinition
  scopes: ScopeDefinition
  types: TypeDefinition
  /** Deployed to a scope by that client, with whose rights it runs. */
  tasks: { client: { id: string; user?: string | undefined }; scope: string; name: string; definition: RuleDefinition }
  /** Submitted by a client for itself, at that `gateway`. */
  clientRules: {
    client: { id: string; user?: string | undefined }
    name: string
    definition: RuleDefinition
    gateway: string
  }
  /** One record, named `site`. */
  archive: ArchiveDefinition
  /** By `surveyPointName`. */
  survey: SurveyPoint
  plans: PlanImage
  users: User
  gateways: Member
  removals: Removal
  uplinks: Invitation
  grants: Grant
  secrets: RotatedSecret
  authorities: Authority
  /** By gateway: the members that can carry the backbone. */
  carriers: CarrierTerms
  /** One record, named `joined`. */
  backbone: { origin: string; at: number }
}

type RecordKind = keyof RecordValues

export interface RegistryRecord {
  kind: RecordKind
  name: string
  /** Plain JSON, or `undefined` for a tombstone. */
  value: unknown
  stamp: Stamp
}

interface RegistryOptions {
  gateway: string
  clock: Clock
  /** Everything that `save` was given and not told to delete. */
  stored: Iterable<[key: string, value: unknown]>
  /** Makes `value` durable, in the order of the calls. `undefined` deletes. */
  save(key: string, value: unknown): void
}

/** What a site knows about itself. The last writer of each record wins. */
export class Registry {
  readonly #save: RegistryOptions['save']
  readonly #stamps: HybridClock
  readonly #siteFile: AppliedSiteFile
  readonly #live = new Map<RecordKind, Map<string, RegistryRecord>>()
  /** By storage key, oldest first. */
  readonly #tombstones = new Map<string, RegistryRecord>()
  readonly #listeners: ((record: RegistryRecord) => void)[] = []
  #places: PlaceTree | undefined

  constructor(options: RegistryOptions) {
    const stored = [...options.stored]
    this.#save = (key, value) => options.save(key, value)
    this.#stamps = new HybridClock(options.gateway, options.clock)
    this.#siteFile = new AppliedSiteFile(stored, this.#save)
    const records = stored
      .filter(([key]) => key.startsWith(RECORD_PREFIX))
      .map(([, record]) => record as RegistryRecord)
    for (const record of records.sort((a, b) => compareStamps(a.stamp, b.stamp))) this.#keep(record)
  }

  get places(): PlaceTree {
    this.#places ??= new PlaceTree(Object.fromEntries(this.all('places')))
    return this.#places
  }

  get<Kind extends RecordKind>(kind: Kind, name: string): RecordValues[Kind] | undefined {
    return this.#live.get(kind)?.get(name)?.value as RecordValues[Kind] | undefined
  }

  all<Kind extends RecordKind>(kind: Kind): Map<string, RecordValues[Kind]> {
    return new Map([...this.#ofKind(kind)].map(([name, record]) => [name, record.value as RecordValues[Kind]]))
  }

  count(kind: RecordKind): number {
    return this.#ofKind(kind).size
  }

  set<Kind extends RecordKind>(kind: Kind, name: string, value: RecordValues[Kind]): void {
    this.#change(kind, name, value)
  }

  remove(kind: RecordKind, name: string): void {
    this.#change(kind, name, undefined)
  }

  /** Listeners hear of none before all are in. A `value` of `undefined` removes. */
  changeTogether(changes: readonly Omit<RegistryRecord, 'stamp'>[]): void {
    this.#write(changes.map(({ kind, name, value }) => ({ kind, name, value, stamp: this.#stamps.next() })))
  }

  onChange(listener: (record: RegistryRecord) => void): void {
    this.#listeners.push(listener)
  }

  /** Everything that another gateway needs to `merge`, tombstones included. */
  *records(): Iterable<RegistryRecord> {
    for (const records of this.#live.values()) yield* records.values()
    yield* this.#tombstones.values()
  }

  /** Takes a record written elsewhere, if it is newer than the one here. */
  merge(record: RegistryRecord): void {
    const known = this.record(record.kind, record.name)
    if (!known || compareStamps(record.stamp, known.stamp) > 0) this.#write([record])
  }

  /** Applies what has changed in the file since it was last applied. The first time, it only adds. */
  applySiteFile(site: SiteDefinition): void {
    const firstTime = !this.#siteFile.everApplied
    const changes = this.#siteFile.changesIn(site)
    const records: RegistryRecord[] = []
    for (const { kind, name, before, after } of changes) {
      const known = this.record(kind, name)
      if (firstTime) {
        // The weakest stamp, so that what the rest of the site knows wins when it arrives.
        if (!known) records.push({ kind, name, value: after, stamp: this.#stamps.weakest() })
        continue
      }
      const takenOverByCommand = after === undefined && !sameJson(known?.value, before)
      const value =
        kind === 'devices' && known?.value && before && after ? withEdits(known.value, before, after) : after
      if (takenOverByCommand || sameJson(known?.value, value)) continue
      records.push({ kind, name, value, stamp: this.#stamps.next() })
    }
    this.#write(records)
    // Last, so that a crash in between applies the changes again.
    this.#siteFile.remember(changes)
  }

  #change(kind: RecordKind, name: string, value: unknown): void {
    if (!sameJson(this.get(kind, name), value)) this.#write([{ kind, name, value, stamp: this.#stamps.next() }])
  }

  /** Listeners hear only once every record is in, so that they never see half a site. */
  #write(records: RegistryRecord[]): void {
    for (const record of records) {
      const siblings = this.#ofKind(record.kind)
      if (record.value !== undefined && !siblings.has(record.name) && siblings.size >= MAX_RECORDS_OF_A_KIND) {
        throw new RangeError(
          `cannot add "${record.name}": a site holds at most ${MAX_RECORDS_OF_A_KIND} ${record.kind}`,
        )
      }
      this.#keep(record)
      this.#save(storageKey(record.kind, record.name), record)
    }
    for (const key of this.#tombstones.keys()) {
      if (this.#tombstones.size <= MAX_TOMBSTONES) break
      this.#tombstones.delete(key)
      this.#save(key, undefined)
    }
    for (const record of records) for (const listener of this.#listeners) listener(record)
  }

  #keep(record: RegistryRecord): void {
    const { kind, name } = record
    this.#stamps.observe(record.stamp)
    this.#tombstones.delete(storageKey(kind, name))
    if (record.value === undefined) {
      this.#ofKind(kind).delete(name)
      this.#tombstones.set(storageKey(kind, name), record)
    } else {
      this.#ofKind(kind).set(name, record)
    }
    if (kind === 'places') this.#places = undefined
  }

  /** Tombstones too. */
  record(kind: RecordKind, name: string): RegistryRecord | undefined {
    return this.#ofKind(kind).get(name) ?? this.#tombstones.get(storageKey(kind, name))
  }

  #ofKind(kind: RecordKind): Map<string, RegistryRecord> {
    const records = this.#live.get(kind) ?? new Map()
    this.#live.set(kind, records)
    return records
  }
}

function storageKey(kind: RecordKind, name: string): string {
  return `${RECORD_PREFIX}${kind}/${name}`
}
