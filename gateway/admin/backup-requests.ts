import { z } from 'zod'
import type { Archive } from '../services/archive/archive.ts'
import type { SqliteStore } from '../store/sqlite-store.ts'
import type { Control } from './control/control.ts'

const hold = z.object({ id: z.uuid(), step: z.enum(['begin', 'renew', 'end']) })

export function handleBackupRequests(control: Control, store: SqliteStore, archive: Archive): void {
  control.handle('backup hold', hold, ({ id, step }) => store.hold(id, step), 'reads')
  control.handle('archive hold', hold, ({ id, step }) => archive.hold(id, step), 'reads')
}
