import { readSync } from 'node:fs'
import { isatty } from 'node:tty'
import type { Clock } from '../gateway/base/clock.ts'
import type { Connection } from './keep-connected.ts'

const HANG_UP_CHECK_MS = 1000

/** The open port under a `SerialPort`. It has no `poller` on Windows. */
interface Binding {
  fd?: number | null
  poller?: { once(event: 'readable', listener: (error: Error | null) => void): unknown }
  read(buffer: Buffer, offset: number, length: number): Promise<{ buffer: Buffer; bytesRead: number }>
}

/** What we use of a `SerialPort`. The Bluetooth driver brings its own version of that class. */
export interface SerialLine {
  readonly path: string
  readonly isOpen: boolean
  readonly opening: boolean
  readonly port?: Binding
  on(event: 'open' | 'close' | 'error', listener: (error: Error) => void): unknown
  close(callback: () => void): void
}

/** Reports a port that fails to open or goes away, and closes it whatever state it is in. */
export function superviseSerialLine(line: SerialLine, clock: Clock, lost: (cause: string) => void): Connection {
  let wasOpen = line.isOpen
  const unplugged = (): void => lost(notPluggedIn(line.path))
  const openingOver = new Promise<unknown>((resolve) => {
    if (!line.opening) resolve(undefined)
    line.on('open', resolve)
    line.on('error', resolve)
  })
  line.on('open', () => {
    wasOpen = true
    readWhenReady(line.port)
  })
  if (wasOpen) readWhenReady(line.port)
  line.on('error', (error) => (wasOpen ? unplugged() : lost(explainOpenFailure(line.path, error))))
  line.on('close', unplugged)

  // If the device goes between two reads, serialport reads the end of the file for ever and never says so.
  // A terminal that has hung up no longer counts as one.
  function checkForHangUp(): void {
    cancelCheck = clock.after(HANG_UP_CHECK_MS, checkForHangUp)
    const descriptor = line.port?.fd
    if (process.platform !== 'win32' && typeof descriptor === 'number' && !isatty(descriptor)) unplugged()
  }
  let cancelCheck = clock.after(HANG_UP_CHECK_MS, checkForHangUp)

  return {
    async close() {
      cancelCheck()
      await openingOver
      if (line.isOpen) await new Promise<void>((resolve) => line.close(() => resolve()))
    },
  }
}

/**
 * serialport tries each read on Node's thread pool, waits for data when that fails, and goes to the pool again. Those
 * wake-ups would be most of an idle gateway's work. The port does not block, so this waits first and reads in place.
 */
function readWhenReady(port: Binding | undefined): void {
  const poller = port?.poller
  if (!port || !poller) return
  const readOnPool = port.read.bind(port)
  port.read = async (buffer, offset, length) => {
    if (typeof port.fd === 'number')
      await new Promise<void>((resolve, reject) =>
        poller.once('readable', (error) => (error ? reject(error) : resolve())),
      )
    try {
      const bytesRead = typeof port.fd === 'number' ? readSync(port.fd, buffer, offset, length, null) : 0
      if (bytesRead > 0) return { buffer, bytesRead }
    } catch {
      // The library's own read meets the same error, and knows what it means.
    }
    return readOnPool(buffer, offset, length)
  }
}

function notPluggedIn(path: string): string {
  return `${path} is not plugged in`
}

/** serialport's errors carry no code, only the system's wording. */
export function explainOpenFailure(path: string, { message }: Error): string {
  if (/no such (file|device)/i.test(message)) return notPluggedIn(path)
  if (/permission denied|not permitted/i.test(message)) {
    return `no permission to open ${path}; add this user to the group that owns it, usually dialout`
  }
  if (/cannot lock|busy/i.test(message)) return `${path} is in use by another program`
  if (/inappropriate ioctl|is a directory/i.test(message)) return `${path} is not a serial port`
  return `cannot open ${path}: ${message.replace(/^Error:? /, '')}`
}
