import { expect, test } from 'vitest'
import { runSeed } from '../../../simulator/run-seed.ts'
import { withSqliteFolders } from '../../../simulator/sqlite-folder.ts'

const SEEDS_COMPARED = 6

test('seeds with restarts run on real data folders exactly as they do in memory', () => {
  for (let [seed, compared] = [1, 0]; compared < SEEDS_COMPARED; seed++) {
    const inMemory = runSeed(seed)
    if (!inMemory.site.history.some(({ type }) => type === 'start')) continue
    const onSqlite = withSqliteFolders((newFolder) => runSeed(seed, undefined, false, newFolder))
    expect(onSqlite.violations, `seed ${seed}`).toEqual(inMemory.violations)
    expect(onSqlite.site.history, `seed ${seed}`).toEqual(inMemory.site.history)
    compared++
  }
})
