import type { Location } from '../../places/location.ts'

export interface PastMessage {
  time: string
  timeUncertain?: true | undefined
  topic: string
  publisher: string
  place: string | null
  location?: Location | undefined
  payload: string
  encoding?: 'base64'
}

export interface HistoryPage {
  messages: PastMessage[]
  gaps: string[]
  /** For `next`, unless this page is the last. */
  id?: string
}

export interface HistoryRequest {
  filter: string
  fromMs?: number | undefined
  toMs?: number | undefined
}

/** Searches of the archives and logs, with the rights of `user`. Each rejects with the cause. */
export interface History {
  first(request: HistoryRequest, user?: string): Promise<HistoryPage>
  next(id: string, user?: string): Promise<HistoryPage>
  file(request: HistoryRequest, format: 'csv' | 'gpx', user?: string): Promise<string>
}
