import type { Filter } from '../../filters/filter.ts'
import type { PastBound } from '../../filters/past-bound.ts'
import type { Frontier } from '../../log/frontier.ts'
import type { HistoryPage, HistoryQuery } from '../../log/history.ts'

export interface PastPage extends HistoryPage {
  /** The origin could not be asked. The entries are those that this gateway happened to have. */
  unreachable?: boolean | undefined
  /** By how much the entries' `enteredMs` may be too late. Absent if that is not known. */
  lagMs?: number | undefined
}

/** The histories of this gateway and the others. */
export interface PastSource {
  /** The origins that may have entries for the filter, up to `through`. */
  origins(filter: Filter, reach: PastBound['reach'], through?: Frontier): string[]
  /** Always calls back, and never from inside the call. */
  read(query: HistoryQuery, done: (page: PastPage) => void): void
}
