import { once } from 'node:events'
import { generate } from 'mqtt-packet'
import { onTestFinished } from 'vitest'
import { WebSocket } from 'ws'
import { startGateway } from '../support/gateway-process.ts'

export const start = () => startGateway({ config: { mqtt: { listen: ['ws://127.0.0.1:0', 'mqtt://127.0.0.1:0'] } } })
export const connect = generate({ cmd: 'connect', clientId: 'raw' })

export async function open(url, subprotocol = 'mqtt') {
  const socket = new WebSocket(url, subprotocol)
  onTestFinished(() => socket.terminate())
  await once(socket, 'open')
  return socket
}
