import { availableParallelism } from 'node:os'
import { defineConfig } from 'vitest/config'

const SOAK = 'test/system/soak.test.ts'
/** Slow tests that start no process. The seeds take so long that they do better with a worker of their own, begun earlier. */
const IN_PROCESS = [
  'test/system/{endpoint,filters,rules,tracking}/*.test.ts',
  'test/system/simulator/!(seeds).test.ts',
  'test/system/{archive/seeds,broken-calls,overlay/child-messages}.test.ts',
]
/** Loading and warming up the gateway anew costs more than most files' tests. Files that share it may not use `vi.mock`. */
const sharedModules = { isolate: false, restoreMocks: true, unstubEnvs: true }
/** Most of these tests wait on real time, so they leave room for one more worker. Projects of a group must agree on it. */
const system = { maxWorkers: Math.max(5, availableParallelism()), testTimeout: 180_000, sequence: { groupOrder: 1 } }
/** Node reads extra certificates at every start. These tests start it very often, and reach only loopback. */
const env = { NODE_EXTRA_CA_CERTS: '' }

export default defineConfig({
  test: {
    // Most tests wait for the processes that they start, so there is room for more workers than cores.
    maxWorkers: Math.max(4, availableParallelism()),
    testTimeout: 90_000,
    hookTimeout: 90_000,
    projects: [
      {
        extends: true,
        test: {
          name: 'unit',
          env,
          include: ['test/**/*.test.ts'],
          exclude: ['test/system/**', 'test/package/**', 'test/boot/**'],
          ...sharedModules,
        },
      },
      {
        extends: true,
        test: { name: 'system', env, include: ['test/system/**/*.test.ts'], exclude: [SOAK, ...IN_PROCESS], ...system },
      },
      // Projects start in the order of their names. These keep every core busy, so they come after those that keep time.
      { extends: true, test: { name: 'system-in-process', env, include: IN_PROCESS, ...system, ...sharedModules } },
      // Alone, after the others: a gateway that waits seconds for a core is a fault that the checker has not been told of.
      { extends: true, test: { name: 'soak', include: [SOAK], testTimeout: 180_000, sequence: { groupOrder: 2 } } },
      { extends: true, test: { name: 'package', include: ['test/package/*.test.ts'], testTimeout: 600_000 } },
      {
        extends: true,
        test: { name: 'boot', env, include: ['test/boot/*.test.ts'], testTimeout: 1_800_000, hookTimeout: 1_800_000 },
      },
    ],
  },
})
