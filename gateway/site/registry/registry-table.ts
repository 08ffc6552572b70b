import type { ReplicatedTables, Table } from '../../overlay/mesh/replicated-tables.ts'
import type { Registry, RegistryRecord } from './registry.ts'

function keyOf({ kind, name }: RegistryRecord): string {
  return `${kind}/${name}`
}

/** Copies the registry to every member of the site. */
export function replicateRegistry(registry: Registry, tables: ReplicatedTables): void {
  let merging: RegistryRecord | undefined
  const find = (key: string): RegistryRecord | undefined => {
    const slash = key.indexOf('/')
    return registry.record(key.slice(0, slash) as RegistryRecord['kind'], key.slice(slash + 1))
  }
  const table: Table = {
    name: 'registry',
    reach: 'site',
    keys: () => [...registry.records()].map(keyOf),
    version: (key) => JSON.stringify(Object.values(find(key)?.stamp ?? {})),
    get: (key) => find(key) && { value: find(key) },
    merge({ value }) {
      merging = value as RegistryRecord
      registry.merge(merging)
      // Members are all linked to each other, so there is nobody to pass it on to.
      return undefined
    },
  }
  tables.add(table)
  registry.onChange((record) => record !== merging && tables.written(table, keyOf(record)))
}
