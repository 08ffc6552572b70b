import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { judge } from './judge.ts'
import { play } from './play.ts'
import { TIED } from './programs.ts'
import { readRun } from './recording.ts'
import { report } from './report.ts'

/** Set for the copy of this program that runs in the new namespaces. */
const INSIDE = 'SOAK_INSIDE'

/** Plays in a process with no way to the machine's network, whose mounts end with it. */
async function playApart(folder: string, seed: number, minutes: number): Promise<void> {
  mkdirSync(folder, { recursive: true })
  if (readdirSync(folder).length > 0) throw new Error(`${folder} is not empty`)
  console.error(`Soaking for ${minutes} minutes with seed ${seed}, into ${folder}`)
  const self = [
    process.execPath,
    fileURLToPath(import.meta.url),
    `--out=${folder}`,
    `--seed=${seed}`,
    `--minutes=${minutes}`,
  ]
  const child = spawn('unshare', ['-rnm', ...TIED, ...self], {
    stdio: 'inherit',
    env: { ...process.env, [INSIDE]: '1' },
  })
  const [code, signal] = await once(child, 'exit')
  if (code !== 0) throw new Error(`the run ended early, with ${signal ?? code}. See ${join(folder, 'logs.jsonl')}`)
}

/** Returns whether the run passed. */
async function judgeFolder(folder: string): Promise<boolean> {
  const run = await readRun(folder)
  const judgement = judge(run)
  const text = report(run, judgement)
  writeFileSync(join(folder, 'verdict.json'), JSON.stringify(judgement, undefined, 2))
  writeFileSync(join(folder, 'verdict.txt'), text)
  process.stdout.write(text)
  return judgement.violations.length === 0
}

async function main(): Promise<void> {
  const text = { type: 'string' } as const
  const { values } = parseArgs({ options: { minutes: text, seed: text, out: text, judge: text } })
  const minutes = Number(values.minutes ?? 20)
  const seed = Number(values.seed ?? 1)
  if (!(minutes >= 0.1 && minutes <= 120)) throw new Error(`--minutes takes 0.1 to 120, not "${values.minutes}"`)
  if (!Number.isSafeInteger(seed)) throw new Error(`--seed takes a whole number, not "${values.seed}"`)
  const folder = resolve(values.judge ?? values.out ?? `soak-runs/${new Date().toISOString().replace(/:|\..*/g, '')}`)
  if (process.env[INSIDE]) {
    await play(folder, seed, minutes * 60_000)
    process.exit(0)
  }
  if (values.judge === undefined) await playApart(folder, seed, minutes)
  process.exitCode = (await judgeFolder(folder)) ? 0 : 1
}

await main().catch((error: Error) => {
  console.error(`soak: ${error.message}`)
  process.exit(2)
})
