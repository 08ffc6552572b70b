import type { Clock } from '../../base/clock.ts'
import { compareStamps, HybridClock, type Stamp, ZERO_STAMP } from '../../base/stamp.ts'
import { recordKind } from '../../log/stored-records.ts'
import { isWithin } from '../../places/place-name.ts'
import { type PlaceDefinition, PlaceTree } from '../../places/place-tree.ts'
import type { Calibration } from '../calibration.ts'
import type { DeviceDefinition } from '../device-definition.ts'
import { withEdits } from '../device-hardware.ts'
import { digestOf, type Traces, tracesAfterChange } from '../erasure/digests.ts'
import type { Erasure, ErasureMark } from '../erasure/erasure.ts'
import type { Authority, Grant, Invitation, Member, Removal, RotatedSecret } from '../gateways/membership.ts'
import type { PlanImage } from '../plan-image.ts'
import type { ProfileDefinition } from '../profile-definition.ts'
import type { ReceiverDefinition } from '../receiver-definition.ts'
import type { ArchiveDefinition, RuleDefinition, SiteDefinition } from '../site-definition.ts'
import type { SurveyPoint } from '../survey-point.ts'
import type { TypeDefinition } from '../type-definition.ts'
import { admittedUser } from '../users/admitted-users.ts'
import type { ScopeDefinition } from '../users/scope-definition.ts'
import type { User } from '../users/user.ts'
import { AppliedSiteFile, type SiteFileRecord } from './applied-site-file.ts'
import type { ClientRule } from './client-rule.ts'
import { type KeptEntry, keptEntries } from './kept-entries.ts'
import { USED_KINDS, type UsedKind, usesOf } from './references.ts'
import { sameJson } from './same-json.ts'

export const MAX_RECORDS_OF_A_KIND = 100_000

const RECORD_PREFIX = 'record/'

export interface CarrierTerms {
  export?: string[] | undefined
  users: string[]
  /** Its NATS servers are on other machines. */
  isRemote?: boolean | undefined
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
  clientRules: ClientRule
  /** One record, named `site`. */
  archive: ArchiveDefinition
  /** One record, named `site`. */
  timeZone: string
  /** One record, named `site`: the background of the console's map. */
  tiles: { url: string; attribution: string }
  /** By `clientKey`. */
  offDuty: { user?: string | undefined; sinceMs: number }
  /** By `surveyPointName`. */
  survey: SurveyPoint
  /** By receiver. */
  calibrations: Calibration
  plans: PlanImage
  users: User
  gateways: Member
  removals: Removal
  uplinks: Invitation
  grants: Grant
  secrets: RotatedSecret
  authorities: Authority
  /** By member: the names and addresses that a new authority is to cover. */
  hosts: string[]
  /** By member: its WebSocket listeners, for handsets that are set up while it is down. */
  webSockets: string[]
  /** By gateway: the members that can carry the backbone. */
  carriers: CarrierTerms
  /** One record, named `joined`. */
  backbone: { origin: string; at: number }
  /** Each stands in for the tombstone of its device, which would give the name away. */
  erasures: Erasure
  /** By `markName`. */
  erasureMarks: ErasureMark
}

type RegistryKind = keyof RecordValues

export interface RegistryRecord {
  kind: RegistryKind
  name: string
  /** Plain JSON, or `undefined` for a tombstone. */
  value: unknown
  stamp: Stamp
  /** In the tombstone of an entry that others may name: what it was, in case one still does. */
  former?: unknown
  /** Of a device that has had another label or topic. */
  traces?: Traces
  /** Of a device: when it was paired, unless a first site file did that. What its name said before is another device's. */
  pairedAt?: number
  /** In a device's tombstone: the stamp of what it has removed. */
  removes?: Stamp
}

type StoredValue = RegistryRecord | SiteFileRecord

export const REGISTRY = recordKind<StoredValue>('registry')

interface RegistryOptions {
  gateway: string
  clock: Pick<Clock, 'wallMs' | 'isUncertain'>
  /** Everything that `save` was given and not told to delete. */
  stored: Iterable<[key: string, value: StoredValue]>
  /** Makes `value` durable, in the order of the calls. `undefined` deletes. */
  save(key: string, value: StoredValue | undefined): void
}

/** What a site knows about itself. The last writer of each record wins, but what is in use outlasts its removal. */
export class Registry {
  readonly #save: RegistryOptions['save']
  readonly #stamps: HybridClock
  readonly #siteFile: AppliedSiteFile
  readonly #live = new Map<RegistryKind, Map<string, RegistryRecord>>()
  /** By storage key, oldest first. */
  readonly #tombstones = new Map<string, RegistryRecord>()
  /** By the digest of a device's name: the stamp of its latest erasure. */
  readonly #erasedAt = new Map<string, Stamp>()
  readonly #listeners: ((record: RegistryRecord) => void)[] = []
  /** By storage key. */
  #kept = new Map<string, KeptEntry>()
  #places: PlaceTree | undefined

  constructor(options: RegistryOptions) {
    const stored = [...options.stored]
    this.#save = (key, value) => options.save(key, value)
    this.#stamps = new HybridClock(options.gateway, options.clock)
    this.#siteFile = new AppliedSiteFile(stored.filter(isOfSiteFile), this.#save)
    const records = stored.map(([, value]) => value).filter(isRegistryRecord)
    for (const record of records.sort((a, b) => compareStamps(a.stamp, b.stamp))) this.#keep(record)
    this.#dropErased()
    this.#reviewKept()
  }

  /** The entries that have been removed and are still in use. `get`, `all` and `places` give them like any other. */
  get kept(): KeptEntry[] {
    return [...this.#kept.values()]
  }

  get places(): PlaceTree {
    this.#places ??= new PlaceTree(Object.fromEntries(this.all('places')))
    return this.#places
  }

  get<Kind extends RegistryKind>(kind: Kind, name: string): RecordValues[Kind] | undefined {
    const entry = this.#live.get(kind)?.get(name) ?? this.#keptEntry(kind, name)
    if (!entry && kind === 'users') return admittedUser(name) as RecordValues[Kind] | undefined
    return entry?.value as RecordValues[Kind] | undefined
  }

  all<Kind extends RegistryKind>(kind: Kind): Map<string, RecordValues[Kind]> {
    const entries = [...this.#ofKind(kind).values(), ...this.kept.filter((entry) => entry.kind === kind)]
    return new Map(entries.map(({ name, value }) => [name, value as RecordValues[Kind]]))
  }

  count(kind: RegistryKind): number {
    return this.#ofKind(kind).size
  }

  set<Kind extends RegistryKind>(kind: Kind, name: string, value: RecordValues[Kind]): void {
    this.#change(kind, name, value)
  }

  remove(kind: RegistryKind, name: string): void {
    this.#change(kind, name, undefined)
  }

  /** Listeners hear of none before all are in. A `value` of `undefined` removes. */
  changeTogether(changes: readonly Omit<RegistryRecord, 'stamp'>[]): void {
    this.#write(changes.map(({ kind, name, value }) => this.#stamped(kind, name, value)))
  }

  onChange(listener: (record: RegistryRecord) => void): void {
    this.#listeners.push(listener)
  }

  /** Everything that another gateway needs to `merge`, tombstones included. */
  *records(): Iterable<RegistryRecord> {
    // First, so that a member hears of an erasure before it hears of a new device of the same name.
    yield* this.#ofKind('erasures').values()
    for (const [kind, records] of this.#live) if (kind !== 'erasures') yield* records.values()
    yield* this.#tombstones.values()
  }

  /** Takes a record written elsewhere, if it is newer than the one here. */
  merge(record: RegistryRecord): void {
    const known = this.record(record.kind, record.name)
    if (!known || compareStamps(record.stamp, known.stamp) > 0) this.#write([record])
  }

  /** Deletes the tombstone of an entry, unless that is still in use. */
  forget(kind: RegistryKind, name: string): void {
    const key = storageKey(kind, name)
    if (!this.#kept.has(key) && this.#tombstones.delete(key)) this.#save(key, undefined)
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
      records.push(this.#stamped(kind, name, value))
    }
    this.#write(records)
    // Last, so that a crash in between applies the changes again.
    this.#siteFile.remember(site, changes, (name) => {
      const record = this.record('devices', name)
      return firstTime && !sameJson(record?.value, site.devices[name]) ? undefined : record?.stamp
    })
    this.#dropErased()
  }

  /** The digests of the names of erased devices that this gateway's site.yaml still lists as they were. */
  erasedInSiteFile(): Set<string> {
    const names = new Set(this.#siteFile.erasedNames())
    for (const { name, value } of names.size > 0 ? this.#ofKind('devices').values() : [])
      if (this.#siteFile.isErasedEntry(name, value)) names.delete(digestOf(name))
    return names
  }

  #isErased(device: string, stamp: Stamp = ZERO_STAMP): boolean {
    const erasedAt = this.#erasedAt.size > 0 ? this.#erasedAt.get(digestOf(device)) : undefined
    return erasedAt !== undefined && compareStamps(stamp, erasedAt) <= 0
  }

  #isOfErased({ kind, name, stamp, removes }: RegistryRecord): boolean {
    return kind === 'devices' && this.#isErased(name, removes ?? stamp)
  }

  /** Leaves no tombstone. Gives a record for each device, as its removal would. */
  #dropErased(): RegistryRecord[] {
    if (this.#erasedAt.size === 0) return []
    this.#siteFile.hideErased((name, appliedAs) => this.#isErased(name, appliedAs))
    const candidates = [...this.#ofKind('devices').values(), ...this.#tombstones.values()]
    return candidates
      .filter((record) => this.#isOfErased(record))
      .map(({ kind, name, stamp }) => {
        this.#ofKind(kind).delete(name)
        this.#tombstones.delete(storageKey(kind, name))
        this.#save(storageKey(kind, name), undefined)
        return { kind, name, value: undefined, stamp }
      })
  }

  #change(kind: RegistryKind, name: string, value: unknown): void {
    if (!sameJson(this.record(kind, name)?.value, value)) this.#write([this.#stamped(kind, name, value)])
  }

  #stamped(kind: RegistryKind, name: string, value: unknown): RegistryRecord {
    if (kind === 'devices') return this.#stampedDevice(name, value as DeviceDefinition | undefined)
    const known = value === undefined && isUsedKind(kind) ? this.record(kind, name) : undefined
    const former = known?.value ?? known?.former
    return { kind, name, value, stamp: this.#stamps.next(), ...(former !== undefined && { former }) }
  }

  #stampedDevice(name: string, value: DeviceDefinition | undefined): RegistryRecord {
    const [known, stamp] = [this.record('devices', name), this.#stamps.next()]
    const traces = tracesAfterChange(known?.traces ?? {}, known?.value ?? {}, value, stamp.timeMs)
    const hasTraces = traces.labels.length + traces.topics.length > 0
    const removes = value === undefined ? (known?.removes ?? known?.stamp) : undefined
    const pairedAt = value && (known?.value ? known.pairedAt : stamp.timeMs)
    const record: RegistryRecord = { kind: 'devices', name, value, stamp }
    return { ...record, ...(hasTraces && { traces }), ...(removes && { removes }), ...(pairedAt && { pairedAt }) }
  }

  /** Listeners hear only once every record is in, so that they never see half a site. */
  #write(offered: RegistryRecord[]): void {
    const records = offered.filter((record) => !this.#isOfErased(record))
    const concernsKept = records.some((record) => this.#concernsKept(record))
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
    const dropped = records.some(({ kind }) => kind === 'erasures') ? this.#dropErased() : []
    const reviewed = concernsKept || dropped.length > 0 ? this.#reviewKept() : []
    const keptOrLetGo = reviewed.filter((record) => !records.includes(record))
    for (const record of [...keptOrLetGo, ...records, ...dropped])
      for (const listener of this.#listeners) listener(record)
  }

  #keptEntry(kind: RegistryKind, name: string): KeptEntry | undefined {
    return this.#kept.size === 0 ? undefined : this.#kept.get(storageKey(kind, name))
  }

  /** Asked before the record is in. It spares a walk of the whole site for each entry that is added or copied. */
  #concernsKept({ kind, name, value }: RegistryRecord): boolean {
    const isAddition = value !== undefined && !this.record(kind, name)
    if (isUsedKind(kind) && (!isAddition || this.#kept.size > 0)) return true
    const uses = [value, this.get(kind, name)].flatMap((entry) => usesOf(kind, entry))
    return uses.some((use) => use.kind === 'area' || this.#mayBeRemoved(use.kind, use.name))
  }

  /** A parent that was only implied goes with the places in it. */
  #mayBeRemoved(kind: UsedKind, name: string): boolean {
    if (this.#ofKind(kind).has(name)) return false
    return [...this.#tombstones.values()].some((removed) => removed.kind === kind && isWithin(removed.name, name))
  }

  /** Gives the records of the entries that have come into force, changed or gone by it. */
  #reviewKept(): RegistryRecord[] {
    const before = this.#kept
    const removed: Record<UsedKind, Map<string, unknown>> = {
      places: new Map(),
      scopes: new Map(),
      profiles: new Map(),
    }
    for (const { kind, name, former } of this.#tombstones.values())
      if (isUsedKind(kind)) removed[kind].set(name, former)
    const anyRemoved = USED_KINDS.some((kind) => removed[kind].size > 0)
    const entries = anyRemoved ? keptEntries({ live: (kind) => this.#ofKind(kind), removed }) : []
    this.#kept = new Map(entries.map((entry) => [storageKey(entry.kind, entry.name), entry]))
    const changed = [...new Map([...before, ...this.#kept])].filter(
      ([key]) => !sameJson(before.get(key)?.value, this.#kept.get(key)?.value),
    )
    if (changed.length > 0) this.#places = undefined
    return changed.flatMap(([, { kind, name }]) => this.record(kind, name) ?? [])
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
    const erased = kind === 'erasures' ? (record.value as Erasure | undefined)?.device : undefined
    if (erased !== undefined && compareStamps(record.stamp, this.#erasedAt.get(erased) ?? ZERO_STAMP) > 0)
      this.#erasedAt.set(erased, record.stamp)
  }

  /** Tombstones too. */
  record(kind: RegistryKind, name: string): RegistryRecord | undefined {
    return this.#ofKind(kind).get(name) ?? this.#tombstones.get(storageKey(kind, name))
  }

  #ofKind(kind: RegistryKind): Map<string, RegistryRecord> {
    if (!this.#live.has(kind)) this.#live.set(kind, new Map())
    return this.#live.get(kind) as Map<string, RegistryRecord>
  }
}

export function isRegistryRecord(value: StoredValue): value is RegistryRecord {
  return value !== true && 'stamp' in value
}

function isOfSiteFile(entry: [string, StoredValue]): entry is [string, SiteFileRecord] {
  return !isRegistryRecord(entry[1])
}

function isUsedKind(kind: RegistryKind): kind is UsedKind {
  return USED_KINDS.some((used) => used === kind)
}

function storageKey(kind: RegistryKind, name: string): string {
  return `${RECORD_PREFIX}${kind}/${name}`
}
