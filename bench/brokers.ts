import { spawn } from 'node:child_process'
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
  stop(): Promise<void>
}

/** Beside the project, because the system's temporary folder is often in memory, where syncing is free. */
const scratchFolder = resolve('node_modules/.cache/waypost-bench')
const startTimeoutMs = 15_000
const stopTimeoutMs = 5000
const keptLogLength = 4000
/** USER_HZ, the unit of times in /proc. */
const ticksPerSecond = 100

export function startWaypost(): Promise<Broker> {
  return startBroker('Waypost', (folder, port) => {
    const config = join(folder, 'waypost.yaml')
    const lines = ['name: bench', 'data: data', `mqtt: { listen: ["mqtt://127.0.0.1:${port}"] }`, 'console: false']
    writeFileSync(config, `${lines.join('\n')}\n`)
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

async function startBroker(
  name: string,
  prepare: (folder: string, port: number) => [string, ...string[]],
): Promise<Broker> {
  mkdirSync(scratchFolder, { recursive: true })
  const folder = mkdtempSync(join(scratchFolder, 'broker-'))
  const port = await freePort()
  const [program, ...args] = prepare(folder, port)
  const child = spawn(program, args, { stdio: ['ignore', 'ignore', 'pipe'] })
  let log = ''
  child.stderr.on('data', (chunk: Buffer) => {
    log = (log + chunk).slice(-keptLogLength)
  })
  child.on('error', (error) => {
    log += error.message
  })
  const closed = new Promise((resolve) => child.once('close', resolve))

  async function stop(): Promise<void> {
    child.kill()
    const force = setTimeout(() => child.kill('SIGKILL'), stopTimeoutMs)
    await closed
    clearTimeout(force)
    rmSync(folder, { recursive: true, force: true })
  }

  const deadlineMs = performance.now() + startTimeoutMs
  while (!(await isListening(port))) {
    if (child.exitCode !== null || performance.now() > deadlineMs) {
      await stop()
      throw new Error(`${name} did not start listening. Its log:\n${log}`)
    }
    await sleep(50)
  }
  return { name, port, stop, cpuSeconds: (): number => cpuSecondsOf(child.pid) }
}

function cpuSecondsOf(pid: number | undefined): number {
  const file = `/proc/${pid}/stat`
  if (!existsSync(file)) return Number.NaN
  const stat = readFileSync(file, 'utf8')
  // The program's name, in parentheses, may hold spaces; utime and stime are the 12th and 13th fields after it.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ')
  return (Number(fields[11]) + Number(fields[12])) / ticksPerSecond
}

async function freePort(): Promise<number> {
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
