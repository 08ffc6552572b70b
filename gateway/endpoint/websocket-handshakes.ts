import { createServer, type IncomingMessage } from 'node:http'
import type { Socket } from 'node:net'
import type { Duplex } from 'node:stream'
import { WebSocketServer } from 'ws'
import { WebSocketStream } from './websocket-stream.ts'

const SUBPROTOCOLS = ['mqtt', 'mqttv3.1']
/** One WebSocket message may hold small packets beside the largest. */
const SPARE_MESSAGE_BYTES = 64 << 10

export interface Upgraded {
  stream: Duplex
  request: IncomingMessage
}

interface Waiting {
  resolve(upgraded: Upgraded): void
  onViolation(reason: string): void
}

/** Turns accepted connections into WebSocket connections. */
export class WebSocketHandshakes {
  private readonly http = createServer((_request, response) => {
    response.writeHead(426, { connection: 'close', upgrade: 'websocket', 'content-type': 'text/plain' })
    response.end('This port serves MQTT over WebSocket.\n')
  })
  private readonly waiting = new WeakMap<Duplex, Waiting>()

  constructor(maxPacketBytes: number) {
    const server = new WebSocketServer({
      noServer: true,
      clientTracking: false,
      perMessageDeflate: false,
      autoPong: false,
      maxPayload: maxPacketBytes + SPARE_MESSAGE_BYTES,
      handleProtocols: (offered) => SUBPROTOCOLS.find((name) => offered.has(name)) ?? false,
    })
    this.http.on('upgrade', (request, socket, head) => {
      const { resolve, onViolation } = this.waiting.get(socket) as Waiting
      server.handleUpgrade(request, socket, head, (webSocket) => {
        resolve({ stream: new WebSocketStream(webSocket, socket, onViolation), request })
      })
    })
  }

  /** Never settles for a client that does not ask for a WebSocket: that one gets an HTTP error. */
  upgrade(socket: Socket, onViolation: (reason: string) => void): Promise<Upgraded> {
    return new Promise((resolve) => {
      this.waiting.set(socket, { resolve, onViolation })
      this.http.emit('connection', socket)
    })
  }
}
