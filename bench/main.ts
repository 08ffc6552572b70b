import { cpus } from 'node:os'
import { benchmarkArchive } from './archive.ts'
import { benchmarkBackbone } from './backbone.ts'
import { benchmarkBacklog } from './backlog.ts'
import { benchmarkCall } from './call.ts'
import { benchmarkErasure } from './erasure.ts'
import { benchmarkFilterIndex } from './filter-index.ts'
import { benchmarkHandover } from './handover.ts'
import { benchmarkIdle } from './idle.ts'
import { benchmarkCosts } from './limits/costs.ts'
import { benchmarkLimits } from './limits/limits.ts'
import { benchmarkLocator } from './locator.ts'
import { benchmarkLogins } from './logins.ts'
import { benchmarkMoving } from './moving.ts'
import { benchmarkProximity } from './proximity.ts'
import { benchmarkReport } from './report.ts'
import { benchmarkRouting } from './routing.ts'
import { benchmarkScale } from './scale.ts'
import { benchmarkSecondCopy } from './second-copy.ts'
import { benchmarkSelective } from './selective.ts'
import { benchmarkSmallBoard, benchmarkTwoGateways, compareBrokers } from './throughput.ts'
import { benchmarkTracking } from './tracking.ts'
import { benchmarkWear } from './wear.ts'

const tenToOne = { qos: 1, publishers: 10, subscribers: 1 } as const
const oneToTwenty = { qos: 1, publishers: 1, subscribers: 20 } as const

const benchmarks = new Map<string, () => void | Promise<void>>([
  ['ten-to-one', () => compareBrokers(tenToOne)],
  ['one-to-twenty', () => compareBrokers(oneToTwenty)],
  ['one-to-twenty-qos0', () => compareBrokers({ ...oneToTwenty, qos: 0 })],
  ['small-board', () => benchmarkSmallBoard([tenToOne, oneToTwenty])],
  ['two-gateways', () => benchmarkTwoGateways(tenToOne)],
  ['second-copy', benchmarkSecondCopy],
  ['selective', benchmarkSelective],
  ['scale', () => benchmarkScale(1)],
  ['scale-mesh', () => benchmarkScale(2)],
  ['call', benchmarkCall],
  ['logins', benchmarkLogins],
  ['idle', benchmarkIdle],
  ['wear', benchmarkWear],
  ['backlog', benchmarkBacklog],
  ['costs', benchmarkCosts],
  ['limits', benchmarkLimits],
  ['filter-index', benchmarkFilterIndex],
  ['routing', benchmarkRouting],
  ['moving', benchmarkMoving],
  ['proximity', benchmarkProximity],
  ['handover', benchmarkHandover],
  ['backbone', benchmarkBackbone],
  ['tracking', benchmarkTracking],
  ['archive', benchmarkArchive],
  ['report', benchmarkReport],
  ['erasure', benchmarkErasure],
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
