import { cpus } from 'node:os'
import { benchmarkArchive } from './archive.ts'
import { benchmarkBackbone } from './backbone.ts'
import { benchmarkBacklog } from './backlog.ts'
import { benchmarkFilterIndex } from './filter-index.ts'
import { benchmarkHandover } from './handover.ts'
import { benchmarkLocator } from './locator.ts'
import { benchmarkMoving } from './moving.ts'
import { benchmarkProximity } from './proximity.ts'
import { benchmarkRouting } from './routing.ts'
import { benchmarkThroughput } from './throughput.ts'
import { benchmarkTracking } from './tracking.ts'

// Mosquitto gets the in-flight window, of 20, 100 and 1000, with which it is fastest under each load.
const benchmarks = new Map<string, () => void | Promise<void>>([
  ['one-to-one', () => benchmarkThroughput({ protocolVersion: 4, subscribers: 1, messages: 200_000 }, 1000)],
  ['one-to-twenty', () => benchmarkThroughput({ protocolVersion: 4, subscribers: 20, messages: 20_000 }, 100)],
  ['backlog', benchmarkBacklog],
  ['filter-index', benchmarkFilterIndex],
  ['routing', benchmarkRouting],
  ['moving', benchmarkMoving],
  ['proximity', benchmarkProximity],
  ['handover', benchmarkHandover],
  ['backbone', benchmarkBackbone],
  ['tracking', benchmarkTracking],
  ['archive', benchmarkArchive],
  ['locator', benchmarkLocator],
])

const chosen = process.argv.slice(2)
const unknown = chosen.find((name) => !benchmarks.has(name))
if (unknown !== undefined) {
  console.error(`No benchmark "${unknown}". Choose from: ${[...benchmarks.keys()].join(', ')}.`)
  process.exit(2)
}

console.log(`Node ${process.version}, ${cpus().length} cores of ${cpus()[0]?.model}`)
for (const [name, run] of benchmarks) {
  if (chosen.length > 0 && !chosen.includes(name)) continue
  console.log(`\n${name}`)
  try {
    await run()
  } catch (error) {
    console.error(`${name} failed: ${(error as Error).message}`)
    process.exitCode = 1
  }
}
