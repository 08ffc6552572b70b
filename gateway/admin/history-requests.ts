import { z } from 'zod'
import type { HistoryReader } from '../services/archive/history-reader.ts'
import type { Control } from './control/control.ts'

export function handleHistoryRequests(control: Control, reader: HistoryReader): void {
  const request = z.object({ filter: z.string(), fromMs: z.number().optional(), toMs: z.number().optional() })
  control.handle('history', request, (args) => reader.first(args), 'reads')
  control.handle('history.next', z.object({ id: z.string() }), ({ id }) => reader.next(id), 'reads')
}
