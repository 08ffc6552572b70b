import type { Correction, TrueTimes } from '../../log/true-times.ts'
import type { Network } from '../links/network.ts'
import type { ReplicatedTables, Table } from './replicated-tables.ts'

interface CorrectionsRow {
  origin: string
  corrections: Correction[]
}

/** Copies each origin's clock corrections through the whole tree, since its entries may be archived anywhere in it. */
export function replicateCorrections(trueTimes: TrueTimes, tables: ReplicatedTables, network: Network): void {
  const table: Table = {
    name: 'clock-corrections',
    reach: 'tree',
    isSeldomUsed: true,
    keys: () => trueTimes.origins(),
    version: (origin) => String(trueTimes.correctionsOf(origin).at(-1)?.through),
    get: (origin) => ({ value: { origin, corrections: trueTimes.correctionsOf(origin) } }),
    merge({ value }, from) {
      const { origin, corrections } = value as CorrectionsRow
      // A child speaks only for what lies behind it.
      if (from.kind === 'child' && network.peerFor(origin) !== from) return undefined
      return trueTimes.merge(origin, corrections) ? origin : undefined
    },
    crosses: () => true,
  }
  tables.add(table)
  trueTimes.events.on('corrected', (origin, isOwn) => isOwn && tables.written(table, origin))
}
