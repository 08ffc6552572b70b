import { once } from 'node:events'
import { createReadStream, createWriteStream, readFileSync, type WriteStream, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import type { Evidence } from '../simulator/checker-case.ts'
import type { Happening, Recorder } from '../simulator/history.ts'
import type { LogLine } from '../simulator/simulated-gateway.ts'
import type { Press } from '../simulator/strands/calls/ward.ts'
import type { Fault } from './fault-plan.ts'

export interface Sample {
  atMs: number
  gateway: string
  pid: number
  residentBytes: number
  /** The main thread's heap and buffers after their last full collection. */
  liveBytes: number
  /** Since that process began. */
  cpuMs: number
}

/** A reading, a location or a rule's event, as the desk got it. */
export interface Output {
  atMs: number
  topic: string
}

/** What happens as the run goes. Each is a file of JSON lines, so that a run that is broken off still leaves them. */
interface Lines {
  history: Happening
  logs: LogLine
  outputs: Output
  presses: Press
  samples: Sample
  faults: Fault
  /** What is wrong by itself, such as a gateway that ends unasked. */
  mishaps: { atMs: number; kind: 'gateway died' | 'client failed' | 'no status'; detail: string }
}

/** What is known at the end. */
export interface Summary {
  seed: number
  gateways: string[]
  /** The topics on which radios and rules must keep producing. */
  sources: string[]
  /** From when the site was up, with every handset subscribed. */
  beganMs: number
  endMs: number
  sessions: Evidence['sessions']
  /** How far each gateway's own account of the time was ahead of the machine's. */
  clocksAheadMs: Record<string, number>
  droppedPackets: number
  /** Of the process that plays the clients. */
  ownCpuMs: number
  longestPauseMs: number
}

export type Run = Summary & { [Name in keyof Lines]: Lines[Name][] }

const NAMES = ['history', 'logs', 'outputs', 'presses', 'samples', 'faults', 'mishaps'] as const

/** Writes a run to a folder. All times are this process's monotonic clock. */
export class Recording {
  private readonly files: Map<keyof Lines, WriteStream>

  constructor(readonly folder: string) {
    this.files = new Map(NAMES.map((name) => [name, createWriteStream(join(folder, `${name}.jsonl`))]))
  }

  get nowMs(): number {
    return Math.round(performance.now() * 1000) / 1000
  }

  readonly record: Recorder = (happening) => this.write('history', happening)

  add<Name extends Exclude<keyof Lines, 'history'>>(
    name: Name,
    line: Omit<Lines[Name], 'atMs'> & { atMs?: number },
  ): void {
    this.write(name, line)
  }

  /** What comes later, as the site is taken down, is left out. */
  async finish(summary: Summary): Promise<void> {
    const files = [...this.files.values()]
    this.files.clear()
    await Promise.all(files.map((file) => once(file.end(), 'close')))
    writeFileSync(join(this.folder, 'summary.json'), JSON.stringify(summary))
  }

  private write(name: keyof Lines, line: object): void {
    this.files.get(name)?.write(`${JSON.stringify({ atMs: this.nowMs, ...line })}\n`)
  }
}

export async function readRun(folder: string): Promise<Run> {
  const run = JSON.parse(readFileSync(join(folder, 'summary.json'), 'utf8'))
  for (const name of NAMES) {
    const input = createReadStream(join(folder, `${name}.jsonl`))
    run[name] = []
    for await (const line of createInterface({ input })) run[name].push(JSON.parse(line))
  }
  return run
}
