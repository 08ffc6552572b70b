import { AsyncLocalStorage } from 'node:async_hooks'
import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import type { Socket } from 'node:net'
import { type NatsConnection, type NodeConnectionOptions, connect as natsConnect } from '@nats-io/transport-node'

const NEW_SOCKETS = 'net.client.socket'
const RECONNECT_WAIT_MS = 250
const RECONNECT_JITTER_MS = 100

/**
 * The client leaves its socket open when it gives up on a server that has accepted and not greeted. So Node is asked
 * which sockets the client's attempts make, and those end with the connection.
 */
export async function connect(options: NodeConnectionOptions): Promise<NatsConnection> {
  let sockets: Socket[] = []
  // Only until a server has greeted, since following a context slows every promise in the process.
  let attempt: AsyncLocalStorage<true> | undefined
  const note = (message: unknown): void => {
    if (!attempt?.getStore()) return
    sockets = [...sockets.filter(({ destroyed }) => !destroyed), (message as { socket: Socket }).socket]
  }
  const endAttempt = (): undefined => {
    attempt?.disable()
    attempt = undefined
  }
  // The client calls this before each attempt, the first included.
  const reconnectDelayHandler = (): number => {
    endAttempt()
    attempt = new AsyncLocalStorage()
    attempt.enterWith(true)
    return RECONNECT_WAIT_MS + Math.random() * RECONNECT_JITTER_MS
  }
  const end = (): void => {
    endAttempt()
    unsubscribe(NEW_SOCKETS, note)
    for (const socket of sockets) socket.destroy()
  }

  // Leaves the caller's context, which the first attempt would otherwise mark as its own.
  await Promise.resolve()
  subscribe(NEW_SOCKETS, note)
  try {
    const authenticator = [endAttempt, ...[options.authenticator ?? []].flat()]
    const connection = await natsConnect({ ...options, authenticator, reconnectDelayHandler })
    void connection.closed().then(end)
    return connection
  } catch (error) {
    end()
    throw error
  }
}
