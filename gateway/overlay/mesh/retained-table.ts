import type { Entry } from '../../log/entry.ts'
import type { Retained } from '../../sessions/retained.ts'
import type { ReplicatedTables, Table } from './replicated-tables.ts'

/** Copies the site's retained messages to every member. */
export function replicateRetained(
  retained: Retained,
  tables: ReplicatedTables,
  onMerged: (entry: Entry) => void,
): void {
  const table: Table = {
    name: 'retained',
    reach: 'site',
    keys: () => retained.keptTopics(),
    version(topic) {
      const message = retained.keptMessage(topic)
      return `${message?.version} ${message?.entry.origin} ${message?.entry.seq}`
    },
    get(topic) {
      const message = retained.keptMessage(topic)
      return message && { value: message.version, entry: message.entry }
    },
    merge({ value, entry }) {
      if (!entry || !retained.merge({ entry, version: value as number })) return undefined
      onMerged(entry)
      return entry.topic
    },
  }
  tables.add(table)
  retained.events.on('written', (topic) => tables.written(table, topic))
}
