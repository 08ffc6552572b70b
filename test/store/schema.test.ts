import { join } from 'node:path'
import { DatabaseSync } from '@photostructure/sqlite'
import { expect, onTestFinished, test } from 'vitest'
import { prepareSchema, ROOT_PAGES } from '../../gateway/store/schema.ts'
import { temporaryFolder } from '../support/gateway-process.ts'

function newStore() {
  const file = join(temporaryFolder(), 'waypost.db')
  const database = new DatabaseSync(file)
  onTestFinished(() => database.close())
  prepareSchema(database, file)
  return database
}

test('the tables are where a salvage looks for them', () => {
  const tables = newStore().prepare('SELECT name, rootpage FROM sqlite_schema').all()
  expect(Object.fromEntries(tables.map(({ name, rootpage }) => [name, rootpage]))).toMatchObject(ROOT_PAGES)
})

// An SQLite that does not know NOOP takes it for PASSIVE, and would write to the database after each commit.
test('asking how long the WAL is makes no checkpoint', () => {
  const [{ log, checkpointed }] = newStore().prepare('PRAGMA wal_checkpoint(NOOP)').all()
  expect(log).toBeGreaterThan(0)
  expect(checkpointed).toBe(0)
})
