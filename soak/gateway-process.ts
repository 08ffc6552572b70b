import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync, renameSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { createInterface } from 'node:readline'
import { stringify } from 'yaml'
import type { LogLine } from '../simulator/simulated-gateway.ts'
import { Disk } from './disk.ts'
import type { Machine } from './network.ts'
import { output, TIED } from './programs.ts'
import type { Recording } from './recording.ts'

export const MQTT_PORT = 1883
const OVERLAY_PORT = 7883
const PROGRAM = resolve('dist/waypost.js')
const SHIFTED_CLOCK = resolve('soak/shifted-clock.js')
const LIVE_MEMORY = resolve('soak/live-memory.js')
/** The unit of CPU time in /proc. */
const TICK_MS = 10

export interface Status {
  health: { time: string; peers: string[] }
  sessions: { client: string }[]
}

/** The built program on a machine of its own, with a disk and a date of its own. */
export class GatewayProcess {
  readonly disk: Disk
  /** Whether its log last said that it cannot write. */
  diskFails = false
  /** The peers that its log has named as linked. */
  readonly met = new Set<string>()
  private child: ChildProcess | undefined
  private readonly configFile: string
  private readonly clockFile: string
  private readonly memoryFile: string

  constructor(
    readonly name: string,
    readonly machine: Machine,
    private readonly recording: Recording,
  ) {
    this.disk = new Disk(join(recording.folder, name, 'data'))
    this.configFile = join(recording.folder, name, 'waypost.yaml')
    this.clockFile = join(recording.folder, name, 'clock-shift')
    this.memoryFile = join(recording.folder, name, 'live-memory')
  }

  async install(members: readonly GatewayProcess[], secret: string): Promise<void> {
    await this.disk.mount()
    const { address } = this.machine
    const mesh = members.map(({ machine }) => `${machine.address}:${OVERLAY_PORT}`)
    const mqtt = { listen: `mqtt://${address}:${MQTT_PORT}`, anonymous: 'always' }
    const overlay = { listen: `${address}:${OVERLAY_PORT}`, secret, mesh }
    writeFileSync(this.configFile, stringify({ name: this.name, data: 'data', site: '../site.yaml', mqtt, overlay }))
    this.shiftClock(0)
  }

  /** Resolves once it listens. If it then ends unasked, that is recorded and it is started again. */
  async start(): Promise<void> {
    const flags = ['--expose-gc', '--import', SHIFTED_CLOCK, '--import', LIVE_MEMORY]
    const node = [process.execPath, ...flags, PROGRAM, 'run', '--config', this.configFile]
    const [file, ...args] = [...this.machine.enter, ...TIED, ...node]
    const { PATH, WAYPOST_LOG } = process.env
    const env = { PATH, WAYPOST_LOG, SOAK_CLOCK_FILE: this.clockFile, SOAK_MEMORY_FILE: this.memoryFile }
    const child = spawn(file, args, { stdio: ['ignore', 'ignore', 'pipe'], env })
    let lastLine = ''
    this.diskFails = false
    await new Promise<void>((listening, fail) => {
      createInterface({ input: child.stderr }).on('line', (line) => {
        lastLine = line
        this.noteLog(line)
        if (line.includes(' is listening on ')) listening()
      })
      child.on('error', fail).on('close', (code, signal) => {
        const detail = `${this.name} ended with ${signal ?? code}, after: ${lastLine}`
        fail(new Error(detail))
        if (this.child === child) this.revive(detail)
      })
    })
    this.child = child
    this.recording.record({ type: 'start', gateway: this.name })
  }

  /** Returns whether it was running. */
  async kill(): Promise<boolean> {
    const { child } = this
    if (!child) return false
    this.child = undefined
    this.recording.record({ type: 'crash', gateway: this.name })
    child.kill('SIGKILL')
    await once(child, 'close')
    return true
  }

  /** Sets its date so far from the machine's, also for later starts. */
  shiftClock(shiftMs: number): void {
    writeFileSync(`${this.clockFile}.new`, `${shiftMs}`)
    renameSync(`${this.clockFile}.new`, this.clockFile)
    this.child?.kill('SIGUSR2')
  }

  sample(): void {
    const pid = this.child?.pid
    if (pid === undefined || this.child?.exitCode !== null || this.child.signalCode !== null) return
    const residentKib = /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]
    if (residentKib === undefined) return
    const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]?.split(' ').slice(11) ?? []
    const cpuMs = (Number(user) + Number(system)) * TICK_MS
    const bytes = {
      residentBytes: Number(residentKib) * 1024,
      liveBytes: Number(readFileSync(this.memoryFile, 'utf8')),
    }
    this.recording.add('samples', { gateway: this.name, pid, ...bytes, cpuMs })
  }

  async status(): Promise<Status> {
    return JSON.parse(await output([process.execPath, PROGRAM, 'status', '--json', '--config', this.configFile]))
  }

  private revive(detail: string): void {
    this.child = undefined
    this.recording.record({ type: 'crash', gateway: this.name })
    this.recording.add('mishaps', { kind: 'gateway died', detail })
    this.start().catch((error: Error) => this.recording.add('mishaps', { kind: 'gateway died', detail: error.message }))
  }

  /** A line that is not the logger's, such as a stack or a warning of Node's, counts as an error. */
  private noteLog(line: string): void {
    const [, level = 'error', message = line] = /^\S+Z (debug|info|warn|error) (.*)$/.exec(line) ?? []
    if (message.startsWith('Cannot write to disk')) this.diskFails = true
    if (message.startsWith('Writing to disk works')) this.diskFails = false
    const peer = /^Linked to [^"]*"([^"]+)"/.exec(message)?.[1]
    if (peer) this.met.add(peer)
    this.recording.add('logs', { gateway: this.name, level: level as LogLine['level'], message })
  }
}
