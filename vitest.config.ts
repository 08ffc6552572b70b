import { availableParallelism } from 'node:os'
import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    // Most tests wait for the processes that they start, so there is room for more workers than cores.
    maxWorkers: Math.max(4, availableParallelism()),
    testTimeout: 90_000,
    hookTimeout: 90_000,
    projects: [
      {
        extends: true,
        test: { name: 'unit', include: ['test/**/*.test.ts'], exclude: ['test/system/**', 'test/package/**'] },
      },
      { extends: true, test: { name: 'system', include: ['test/system/**/*.test.ts'], testTimeout: 180_000 } },
      { extends: true, test: { name: 'package', include: ['test/package/*.test.ts'], testTimeout: 600_000 } },
    ],
  },
})
