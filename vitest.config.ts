import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    testTimeout: 30_000,
    hookTimeout: 30_000,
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
