import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { type AddressInfo, connect, createServer } from 'node:net'
import { delimiter, join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'

export interface Broker {
  readonly name: string
  readonly port: number
  /** User and system time of all its threads so far. NaN where there is no /proc. */
  cpuSeconds(): number
  /** Of the process that runs now. NaN where there is no /proc. */
  peakResidentMb(): number
  /** On the same folder and port. */
  restart(signal: NodeJS.Signals): Promise<void>
  stop(): Promise<void>
}

/** Beside the project, because the system's temporary folder is often in memory, where syncing is free. */
export const scratchFolder = resolve('node_modules/.cache/waypost-bench')
const startTimeoutMs = 15_000
const stopTimeoutMs = 5000
const keptLogLength = 4000
/** USER_HZ, the unit of times in /proc. */
const ticksPerSecond = 100

export function startWaypost(moreSettings: string[] = [], name = 'bench'): Promise<Broker> {
  return startBroker('Waypost', (folder, port) => {
    const config = join(folder, 'waypost.yaml')
    const lines = [`name: ${name}`, 'data: data', `mqtt: { listen: ["mqtt://127.0.0.1:${port}"] }`, 'console: false']
    writeFileSync(config, `${[...lines, ...moreSettings].join('\n')}\n`)
    return [process.execPath, 'dist/waypost.js', 'run', '--config', config]
  })
}

/** Debian puts it in /usr/sbin, which is not on an ordinary user's PATH. */
export function findMosquitto(): string | undefined {
  const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin', '/usr/local/sbin']
  return folders.map((folder) => join(folder, 'mosquitto')).find((program) => existsSync(program))
}

/** Set up to drop nothing and to keep messages in memory only, which is its fastest. */
export function startMosquitto(program: string, inFlightWindow: number): Promise<Broker> {
  return startBroker('Mosquitto', (folder, port) => {
    const config = join(folder, 'mosquitto.conf')
    const lines = [
      `listener ${port} 127.0.0.1`,
      'allow_anonymous true',
      'persistence false',
      'max_queued_messages 0',
      `max_inflight_messages ${inFlightWindow}`,
      // With this on, it sends a TCP segment for each packet and is slower.
      'set_tcp_nodelay false',
    ]
    writeFileSync(config, `${lines.join('\n')}\n`)
    return [program, '-c', config]
  })
}

export function startNats(monitorPort: number): Promise<Broker> {
  return startBroker('nats-server', (folder, port) => {
    return ['nats-server', '-js', '-sd', folder, '-a', '127.0.0.1', '-p', String(port), '-m', String(monitorPort)]
  })
}

async function startBroker(
  name: string,
  prepare: (folder: string, port: number) => [string, ...string[]],
): Promise<Broker> {
  mkdirSync(scratchFolder, { recursive: true })
  const folder = mkdtempSync(join(scratchFolder, 'broker-'))
  const port = await freePort()
  const [program, ...args] = prepare(folder, port)
  let child: ChildProcess
  let closed: Promise<unknown>

  async function end(signal: NodeJS.Signals): Promise<void> {
    child.kill(signal)
    const force = setTimeout(() => child.kill('SIGKILL'), stopTimeoutMs)
    await closed
    clearTimeout(force)
  }

  async function stop(): Promise<void> {
    await end('SIGTERM')
    rmSync(folder, { recursive: true, force: true })
  }

  async function launch(): Promise<void> {
    child = spawn(program, args, { stdio: ['ignore', 'ignore', 'pipe'] })
    let log = ''
    child.stderr?.on('data', (chunk: Buffer) => {
      log = (log + chunk).slice(-keptLogLength)
    })
    child.on('error', (error) => {
      log += error.message
    })
    closed = new Promise((resolve) => child.once('close', resolve))
    const deadlineMs = performance.now() + startTimeoutMs
    while (!(await isListening(port))) {
      if (child.exitCode !== null || performance.now() > deadlineMs) {
        await stop()
        throw new Error(`${name} did not start listening. Its log:\n${log}`)
      }
      await sleep(50)
    }
  }

  await launch()
  return {
    name,
    port,
    stop,
    restart: (signal: NodeJS.Signals): Promise<void> => end(signal).then(launch),
    cpuSeconds: (): number => cpuSecondsOf(child.pid),
    peakResidentMb: (): number => peakResidentMbOf(child.pid),
  }
}

function peakResidentMbOf(pid: number | undefined): number {
  const file = `/proc/${pid}/status`
  return existsSync(file) ? (Number(/VmHWM:\s+(\d+)/.exec(readFileSync(file, 'utf8'))?.[1]) * 1024) / 1e6 : Number.NaN
}

function cpuSecondsOf(pid: number | undefined): number {
  const file = `/proc/${pid}/stat`
  if (!existsSync(file)) return Number.NaN
  const stat = readFileSync(file, 'utf8')
  // The program's name, in parentheses, may hold spaces; utime and stime are the 12th and 13th fields after it.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ')
  return (Number(fields[11]) + Number(fields[12])) / ticksPerSecond
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address() as AddressInfo
  await once(server.close(), 'close')
  return port
}

async function isListening(port: number): Promise<boolean> {
  const socket = connect(port, '127.0.0.1')
  try {
    await once(socket, 'connect')
    return true
  } catch {
    return false
  } finally {
    socket.destroy()
  }
}
