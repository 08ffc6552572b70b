import { escapeLevel, unescapeLevel } from '../filters/topic.ts'
import type { StoredRecord } from './store.ts'

/** The key of one of the many records of a kind that belong to `owner`. */
export function ownedKey(owner: string, name: string): string {
  return `${escapeLevel(owner)}/${name}`
}

/** The stored records, grouped once so that each owner finds its own without a search. */
export class StoredRecords {
  private readonly groups = new Map<string, [key: string, value: unknown][]>()

  constructor(private readonly records: readonly StoredRecord[]) {
    for (const { kind, key, value } of records) {
      const name = `${kind}/${unescapeLevel(key.split('/', 1)[0] as string)}`
      const group = this.groups.get(name)
      if (group) group.push([key, value])
      else this.groups.set(name, [[key, value]])
    }
  }

  all(kind: string): [key: string, value: unknown][] {
    return this.records.filter((record) => record.kind === kind).map(({ key, value }) => [key, value])
  }

  get(kind: string, key: string): unknown {
    return this.of(kind, unescapeLevel(key.split('/', 1)[0] as string)).find(([other]) => other === key)?.[1]
  }

  of(kind: string, owner: string): [key: string, value: unknown][] {
    return this.groups.get(`${kind}/${owner}`) ?? []
  }
}
