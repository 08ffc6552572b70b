import { createHook, executionAsyncResource } from 'node:async_hooks'
import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import type { Socket } from 'node:net'
import { type NatsConnection, type NodeConnectionOptions, connect as natsConnect } from '@nats-io/transport-node'

const NEW_SOCKETS = 'net.client.socket'
const RECONNECT_WAIT_MS = 250
const RECONNECT_JITTER_MS = 100

interface Continuation {
  isRunning(): boolean
  forget(): void
}

/**
 * Follows what the calling async function goes on to do. `AsyncLocalStorage.enterWith` will not do: in a function that
 * began while no context was followed, it marks a context that unrelated code shares.
 */
function followCaller(): Continuation {
  const promises = new WeakSet<object>()
  let isInCaller = true
  queueMicrotask(() => {
    isInCaller = false
  })
  const isRunning = (): boolean => isInCaller || promises.has(executionAsyncResource())
  const hook = createHook({
    init(_id, type, _trigger, resource): void {
      if (type === 'PROMISE' && isRunning()) promises.add(resource)
    },
  }).enable()
  return { isRunning, forget: () => void hook.disable() }
}

/**
 * The client leaves its socket open when it gives up on a server that has accepted and not greeted. So Node is asked
 * which sockets the client's attempts make, and those end with the connection.
 */
export async function connect(options: NodeConnectionOptions): Promise<NatsConnection> {
  let sockets: Socket[] = []
  // Only until a server has greeted, since following a context slows every promise in the process.
  let attempt: Continuation | undefined
  const note = (message: unknown): void => {
    if (!attempt?.isRunning()) return
    sockets = [...sockets.filter(({ destroyed }) => !destroyed), (message as { socket: Socket }).socket]
  }
  const endAttempt = (): undefined => {
    attempt?.forget()
    attempt = undefined
  }
  // The client calls this before each attempt, the first included.
  const reconnectDelayHandler = (): number => {
    endAttempt()
    attempt = followCaller()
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
