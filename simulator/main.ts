import { once } from 'node:events'
import { availableParallelism } from 'node:os'
import { parseArgs } from 'node:util'
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads'
import { noTotals, type Totals, type Verdict } from './checker.ts'
import { addExcused, describeExcused, type Excused } from './checker-excuses.ts'
import { runSeed } from './run-seed.ts'
import type { NewFolder } from './simulated-disk.ts'
import { withSqliteFolders } from './sqlite-folder.ts'
import { trace } from './trace.ts'
import { seedsWith } from './workload.ts'

/** Nearly all that a run allocates is soon garbage. */
const resourceLimits = { maxYoungGenerationSizeMb: 192 }

interface Mode {
  backbone: boolean
  sqlite: boolean
}

interface Share extends Mode {
  seeds: number[]
}

type Outcome = Verdict & { seed: number; faultless: boolean }

function work({ seeds, backbone, sqlite }: Share): void {
  for (const seed of seeds) {
    const run = (newFolder?: NewFolder): Verdict => runSeed(seed, undefined, backbone, newFolder)
    const { violations, totals, excused } = sqlite ? withSqliteFolders(run) : run()
    parentPort?.postMessage({
      seed,
      violations: violations.slice(0, 1),
      totals,
      excused,
      faultless: totals.faults === 0,
    })
  }
}

async function survey(seeds: readonly number[], jobs: number, mode: Mode): Promise<boolean> {
  const startMs = performance.now()
  const sums = noTotals()
  const allExcused: Excused = {}
  const tally = new Map<string, number>()
  const take = ({ seed, violations: [first], totals, excused, faultless }: Outcome): void => {
    addExcused(allExcused, excused)
    for (const key of Object.keys(sums) as (keyof Totals)[]) sums[key] += totals[key]
    if (!first) return
    tally.set(first.kind, (tally.get(first.kind) ?? 0) + 1)
    console.log(
      `seed ${seed}${faultless ? ' (no faults)' : ''}: ${first.kind} at ${first.atMs.toFixed(1)}: ${first.detail}`,
    )
  }
  const workers = Array.from({ length: jobs }, (_, job) => {
    const share: Share = { seeds: seeds.filter((_, index) => index % jobs === job), ...mode }
    return new Worker(new URL(import.meta.url), { workerData: share, resourceLimits }).on('message', take)
  })
  await Promise.all(workers.map((worker) => once(worker, 'exit')))
  for (const [kind, count] of [...tally].sort((a, b) => b[1] - a[1]))
    console.log(`${String(count).padStart(6)} ${kind}`)
  const failed = [...tally.values()].reduce((sum, count) => sum + count, 0)
  console.log(
    `${seeds.length} seeds from ${seeds[0]}, ${failed} failed, in ${((performance.now() - startMs) / 1000).toFixed(1)} s`,
  )
  console.log(
    Object.entries(sums)
      .map(([name, sum]) => `${sum} ${name}`)
      .join(', '),
  )
  for (const line of describeExcused(allExcused)) console.log(line)
  return failed === 0
}

function wholeNumber(option: string, text: string, least: number): number {
  if (/^\d{1,9}$/.test(text) && Number(text) >= least) return Number(text)
  throw new Error(`--${option} takes a whole number of ${least} or more, not "${text}"`)
}

async function main(): Promise<boolean> {
  const { values } = parseArgs({
    options: {
      from: { type: 'string', default: '1' },
      seeds: { type: 'string', default: '300' },
      jobs: { type: 'string', default: String(availableParallelism()) },
      seed: { type: 'string' },
      strand: { type: 'string' },
      backbone: { type: 'boolean', default: false },
      sqlite: { type: 'boolean', default: false },
      trace: { type: 'boolean' },
    },
  })
  const mode = { backbone: values.backbone, sqlite: values.sqlite }
  if (values.seed === undefined) {
    if (values.trace) throw new Error('--trace needs --seed')
    const { strand } = values
    if (strand !== undefined && mode.backbone) throw new Error('a --backbone seed has no --strand')
    const [from, length] = [wholeNumber('from', values.from, 0), wholeNumber('seeds', values.seeds, 1)]
    const seeds =
      strand === undefined ? Array.from({ length }, (_, index) => from + index) : seedsWith(strand, from, length)
    return survey(seeds, wholeNumber('jobs', values.jobs, 1), mode)
  }
  const seed = wholeNumber('seed', values.seed, 0)
  if (!values.trace) return survey([seed], 1, mode)
  const run = (newFolder?: NewFolder): ReturnType<typeof trace> => trace(seed, mode.backbone, newFolder)
  const { lines, violations } = mode.sqlite ? withSqliteFolders(run) : run()
  console.log(lines.join('\n'))
  return violations.length === 0
}

if (isMainThread) {
  try {
    process.exitCode = (await main()) ? 0 : 1
  } catch (error) {
    console.error((error as Error).message)
    process.exitCode = 2
  }
} else work(workerData)
