import type { Entry } from '../../log/entry.ts'
import type { Retained } from '../../sessions/retained.ts'
import type { Replicas, Table } from './replicated-tables.ts'

/** Copies the site's retained messages to every member. */
export function replicateRetained(retained: Retained, replicas: Replicas, onMerged: (entry: Entry) => void): void {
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
  replicas.add(table)
  retained.onWrite = (topic): void => replicas.written(table, topic)
}
