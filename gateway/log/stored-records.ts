import { escapeLevel, unescapeLevel } from '../filters/topic.ts'
import type { StoredRecord } from './store.ts'

declare const VALUE: unique symbol

/** Ties the name of a kind of record to the type of its values, for both saving and reading. */
export interface RecordKind<Value> {
  /** Part of the store's format. */
  readonly name: string
  /** Only the compiler sees this. */
  readonly [VALUE]?: (value: Value) => Value
}

/** Call it once for each name. Nothing checks stored values, so `Value` must allow for what earlier releases wrote. */
export function recordKind<Value>(name: string): RecordKind<Value> {
  return { name }
}

/** The key of one of the many records of a kind that belong to `owner`. */
export function ownedKey(owner: string, name: string): string {
  return `${escapeLevel(owner)}/${name}`
}

/** The records that a store held when it was opened, in its order. */
export class StoredRecords {
  /** By kind and then owner, so that each owner finds its own without a search. A kind is grouped at its first use. */
  private readonly groups = new Map<string, Map<string, StoredRecord[]>>()

  constructor(private readonly records: readonly StoredRecord[]) {}

  all<Value>(kind: RecordKind<Value>): [key: string, value: Value][] {
    return typed(this.records.filter((record) => record.kind === kind.name))
  }

  get<Value>(kind: RecordKind<Value>, key: string): Value | undefined {
    return this.of(kind, ownerIn(key)).find(([other]) => other === key)?.[1]
  }

  /** Those whose keys were made by `ownedKey`. */
  of<Value>(kind: RecordKind<Value>, owner: string): [key: string, value: Value][] {
    return typed(this.byOwner(kind.name).get(owner) ?? [])
  }

  private byOwner(kind: string): Map<string, StoredRecord[]> {
    const known = this.groups.get(kind)
    if (known) return known
    const byOwner = new Map<string, StoredRecord[]>()
    for (const record of this.records) {
      if (record.kind !== kind) continue
      const owner = ownerIn(record.key)
      const group = byOwner.get(owner)
      if (group) group.push(record)
      else byOwner.set(owner, [record])
    }
    this.groups.set(kind, byOwner)
    return byOwner
  }
}

function ownerIn(key: string): string {
  return unescapeLevel(key.split('/', 1)[0] as string)
}

/** The one cast. It holds because the journal takes only a `Value` for the same `RecordKind`. */
function typed<Value>(records: readonly StoredRecord[]): [key: string, value: Value][] {
  return records.map(({ key, value }) => [key, value as Value])
}
