import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { type AddressInfo, connect, createServer } from 'node:net'
import { delimiter, join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'

export interface Broker {
  readonly name: string
  readonly port: number
  readonly folder: string
  /** User and system time of all its threads so far. NaN where there is no /proc. */
  cpuSeconds(): number
  /** As `cpuSeconds`, exactly, but only of the threads that still run. */
  threadCpuMs(): number
  /** Of the process that runs now. NaN where there is no /proc. */
  peakResidentMb(): number
  residentMb(): number
  /** What the kernel has had to write to disk for it. */
  writtenBytes(): number
  /** On the same folder and port. */
  restart(signal: NodeJS.Signals): Promise<void>
  signal(name: NodeJS.Signals): void
  stop(): Promise<void>
}

/** Beside the project, because the system's temporary folder is often in memory, where syncing is free. */
export const scratchFolder = resolve('node_modules/.cache/waypost-bench')
const startTimeoutMs = 60_000
const stopTimeoutMs = 5000
const keptLogLength = 4000
/** USER_HZ, the unit of times in /proc. */
const ticksPerSecond = 100

export interface WaypostOptions {
  name?: string
  /** Merged into waypost.yaml. */
  settings?: object
  site?: object
  /** A command that runs Node in its own place, and Node's own flags. */
  wrapper?: string[]
  nodeFlags?: string[]
  onLog?(text: string): void
}

export function startWaypost(options: WaypostOptions = {}): Promise<Broker> {
  const { name = 'bench', settings, site, wrapper = [], nodeFlags = [], onLog } = options
  const prepare = (folder: string, port: number): string[] => {
    const config = join(folder, 'waypost.yaml')
    const mqtt = { listen: [`mqtt://127.0.0.1:${port}`] }
    if (site) writeFileSync(join(folder, 'site.yaml'), JSON.stringify(site))
    writeFileSync(
      config,
      JSON.stringify({ name, data: 'data', mqtt, console: false, site: site && 'site.yaml', ...settings }),
    )
    return [...wrapper, process.execPath, ...nodeFlags, 'dist/waypost.js', 'run', '--config', config]
  }
  return startBroker('Waypost', prepare, onLog)
}

/** Debian puts servers in /usr/sbin, which is not on an ordinary user's PATH. */
export function findProgram(name: string): string | undefined {
  const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin', '/usr/local/sbin']
  return folders.map((folder) => join(folder, name)).find((program) => existsSync(program))
}

export function needProgram(name: string): string {
  const program = findProgram(name)
  if (!program) throw new Error(`${name} is not installed. On Debian: apt install ${name}`)
  return program
}

/** Set up to drop nothing and to keep messages in memory only, which is its fastest. */
export function startMosquitto(inFlightWindow: number): Promise<Broker> {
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
    return [needProgram('mosquitto'), '-c', config]
  })
}

/** Set up to drop nothing. With no `storage_dir`, it keeps everything in memory. */
export function startFlashMq({ threads, noDelay }: { threads: number; noDelay: boolean }): Promise<Broker> {
  return startBroker('FlashMQ', (folder, port) => {
    const config = join(folder, 'flashmq.conf')
    const lines = [
      'allow_anonymous true',
      'log_level error',
      `thread_count ${threads}`,
      'max_qos_msg_pending_per_client 65535',
      `max_qos_bytes_pending_per_client ${64 << 20}`,
      `client_max_write_buffer_size ${64 << 20}`,
      ...['listen {', 'protocol mqtt', 'inet_protocol ip4', 'inet4_bind_address 127.0.0.1', `port ${port}`],
      ...[`tcp_nodelay ${noDelay}`, '}'],
    ]
    writeFileSync(config, `${lines.join('\n')}\n`)
    return [needProgram('flashmq'), '-c', config]
  })
}

export function startNats(monitorPort: number): Promise<Broker> {
  return startBroker('nats-server', (folder, port) => {
    return [
      needProgram('nats-server'),
      '-js',
      '-sd',
      folder,
      '-a',
      '127.0.0.1',
      '-p',
      String(port),
      '-m',
      String(monitorPort),
    ]
  })
}

/** Its QoS 1 goes through JetStream's files, which it does not sync. */
export function startNatsMqtt(): Promise<Broker> {
  return startBroker('NATS', (folder, port) => {
    const config = join(folder, 'nats.conf')
    const lines = ['server_name: bench', 'listen: "127.0.0.1:-1"', `jetstream { store_dir: ${JSON.stringify(folder)} }`]
    writeFileSync(config, [...lines, `mqtt { listen: "127.0.0.1:${port}", max_ack_pending: 1000 }`, ''].join('\n'))
    return [needProgram('nats-server'), '-c', config]
  })
}

/** As its README starts it, with everything in memory. */
export function startStockAedes(): Promise<Broker> {
  return startBroker('aedes', (_, port) => {
    const script = `import { createServer } from 'node:net'
      import { Aedes } from 'aedes'
      createServer((await Aedes.createBroker()).handle).listen(${port}, '127.0.0.1')`
    return [process.execPath, '--input-type=module', '-e', script]
  })
}

async function startBroker(
  name: string,
  prepare: (folder: string, port: number) => string[],
  onLog?: (text: string) => void,
): Promise<Broker> {
  mkdirSync(scratchFolder, { recursive: true })
  const folder = mkdtempSync(join(scratchFolder, 'broker-'))
  const port = await freePort()
  const [program = '', ...args] = prepare(folder, port)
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
      onLog?.(chunk.toString())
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
    folder,
    stop,
    signal: (signal: NodeJS.Signals): void => void child.kill(signal),
    restart: (signal: NodeJS.Signals): Promise<void> => end(signal).then(launch),
    cpuSeconds: (): number => cpuSecondsOf(child.pid),
    threadCpuMs: (): number => threadCpuMsOf(child.pid),
    peakResidentMb: (): number => (procFigure(child.pid, 'status', 'VmHWM') * 1024) / 1e6,
    residentMb: (): number => (procFigure(child.pid, 'status', 'VmRSS') * 1024) / 1e6,
    writtenBytes: (): number => procFigure(child.pid, 'io', 'write_bytes'),
  }
}

function procFigure(pid: number | undefined, page: string, name: string): number {
  const file = `/proc/${pid}/${page}`
  return Number(
    existsSync(file) ? new RegExp(`^${name}:\\s+(\\d+)`, 'm').exec(readFileSync(file, 'utf8'))?.[1] : Number.NaN,
  )
}

function cpuSecondsOf(pid: number | undefined): number {
  const file = `/proc/${pid}/stat`
  if (!existsSync(file)) return Number.NaN
  const stat = readFileSync(file, 'utf8')
  // The program's name, in parentheses, may hold spaces; utime and stime are the 12th and 13th fields after it.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ')
  return (Number(fields[11]) + Number(fields[12])) / ticksPerSecond
}

function threadCpuMsOf(pid: number | undefined): number {
  const ranNs = (thread: string): number =>
    Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'utf8'), 10)
  return readdirSync(`/proc/${pid}/task`).reduce((sum, thread) => sum + ranNs(thread), 0) / 1e6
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
