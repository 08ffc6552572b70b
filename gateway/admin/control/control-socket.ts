import { once } from 'node:events'
import { chmodSync, rmSync } from 'node:fs'
import { createServer, type Socket } from 'node:net'
import type { Logger } from '../../base/logger.ts'
import type { Answer, Control } from './control.ts'
import { readJson } from './read-json.ts'
import { socketPath } from './socket-path.ts'

const MAX_CONNECTIONS = 64
const IDLE_MS = 60_000

/** Serves `control` on a socket in the data folder, whose lock must be held. Gives the function that closes it. */
export async function serveControl(folder: string, control: Control, logger: Logger): Promise<() => void> {
  const { path, release } = socketPath(folder)
  const sockets = new Set<Socket>()
  const server = createServer({ allowHalfOpen: true }, async (socket) => {
    sockets.add(socket)
    socket.once('close', () => sockets.delete(socket))
    socket.setTimeout(IDLE_MS, () => socket.destroy())
    socket.end(JSON.stringify(await answer(socket, control)))
  })
  server.maxConnections = MAX_CONNECTIONS
  try {
    // A gateway that was killed leaves its socket behind.
    rmSync(path, { force: true })
    await once(server.listen({ path, exclusive: true }), 'listening')
    chmodSync(path, 0o600)
  } catch (error) {
    // Clients matter more than commands, so the gateway runs on.
    server.close()
    logger.error(`Commands cannot reach this gateway: no control socket in ${folder}: ${(error as Error).message}`)
  }
  server.on('error', (error) => logger.warn(`Cannot accept a command: ${error.message}`))
  return () => {
    server.close()
    for (const socket of sockets) socket.destroy()
    release()
  }
}

async function answer(socket: Socket, control: Control): Promise<Answer> {
  try {
    const { name, args } = Object(await readJson(socket))
    return await control.answer(String(name), args)
  } catch (error) {
    return { error: (error as Error).message }
  }
}
