import type { Retained } from '../sessions/retained.ts'
import type { Replicas, Table } from './replicas.ts'

/** Copies the site's retained messages to every member. */
export function replicateRetained(retained: Retained, replicas: Replicas): void {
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
    merge: ({ value, entry }) =>
      entry && retained.merge({ entry, version: value as number }) ? entry.topic : undefined,
  }
  replicas.add(table)
  retained.onWrite = (topic): void => replicas.written(table, topic)
}
