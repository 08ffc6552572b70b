import { execFile } from 'node:child_process'
import type { Logger } from '../base/logger.ts'

/** Two may be lost before systemd gives up. */
const PINGS_PER_TIMEOUT = 3
const RETRY_MS = 5000
const SEND_TIMEOUT_MS = 10_000

/**
 * Tells systemd that the gateway is ready, and then that its event loop still turns. Does nothing outside a unit.
 * Node cannot open a Unix datagram socket, so each message is sent by `systemd-notify`, which needs `NotifyAccess=all`.
 */
export function reportReady(logger: Logger): void {
  const { NOTIFY_SOCKET, WATCHDOG_USEC, WATCHDOG_PID = String(process.pid) } = process.env
  if (!NOTIFY_SOCKET) return
  const timeoutMs = Number(WATCHDOG_PID) === process.pid ? Number(WATCHDOG_USEC) / 1000 : 0
  const pingMs = timeoutMs > 0 ? timeoutMs / PINGS_PER_TIMEOUT : undefined
  let failing = false

  function send(message: 'READY=1' | 'WATCHDOG=1'): void {
    const done = (error: Error | null): void => {
      if (error && !failing) logger.warn(`Cannot tell systemd ${message}: ${error.message.trim().replace(/\n/g, ': ')}`)
      failing = error !== null
      if (failing) setTimeout(send, Math.min(pingMs ?? RETRY_MS, RETRY_MS), message).unref()
      else if (pingMs) setTimeout(send, pingMs, 'WATCHDOG=1').unref()
    }
    try {
      execFile('systemd-notify', [message], { timeout: SEND_TIMEOUT_MS }, done)
    } catch (error) {
      // A fork that finds no memory throws.
      done(error as Error)
    }
  }
  send('READY=1')
}
