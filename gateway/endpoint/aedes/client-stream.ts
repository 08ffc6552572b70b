import { Duplex } from 'node:stream'
import type { TLSSocket } from 'node:tls'
import type { Arrival } from '../protocol.ts'

/**
 * `client.conn`. The gate owns the socket, so aedes gets a stream that says who is at the other end. What aedes writes
 * to it is dropped, since the gate answers only when the disk has.
 */
export function clientStream({ socket }: Arrival, onDestroy: (error: Error | null) => void): Duplex {
  const stream = new Duplex({
    read() {},
    write: (_chunk, _encoding, done) => done(),
    final(done) {
      done()
      stream.destroy()
    },
    destroy(error, done) {
      onDestroy(error)
      done(null)
    },
  })
  const { remoteAddress, remotePort, remoteFamily, localAddress, localPort, encrypted, authorized } =
    socket as TLSSocket
  const tls = encrypted && {
    encrypted,
    authorized,
    getPeerCertificate: (socket as TLSSocket).getPeerCertificate.bind(socket),
  }
  return Object.assign(stream, { remoteAddress, remotePort, remoteFamily, localAddress, localPort }, tls)
}
