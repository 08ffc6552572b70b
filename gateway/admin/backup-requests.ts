import { z } from 'zod'
import type { SqliteStore } from '../store/sqlite-store.ts'
import type { Control } from './control/control.ts'

const hold = z.object({ id: z.uuid(), step: z.enum(['begin', 'renew', 'end']) })

export function handleBackupRequests(control: Control, store: SqliteStore): void {
  control.handle('backup hold', hold, ({ id, step }) => store.hold(id, step), 'reads')
}
