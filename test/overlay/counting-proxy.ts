import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { expect, onTestFinished } from 'vitest'
import { eventually } from '../support/gateway-process.ts'

/** A TCP proxy to `target`, which can be cut, and which lets a test wait for redials. Without a target, callers wait for `leadTo`. */
export async function countingProxy(target?) {
  const sockets = new Set()
  let leadTo: (address: string) => void
  const known = target ?? new Promise((resolve) => (leadTo = resolve))
  const server = createServer(async (near) => {
    proxy.dials++
    near.on('error', () => {})
    const address = await known
    if (proxy.isCut || near.destroyed) return near.destroy()
    const far = connect(Number(address.split(':')[1]), '127.0.0.1')
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from)
      from
        .on('error', () => to.destroy())
        .on('close', () => {
          sockets.delete(from)
          // A socket whose pipe has gone stops reading, and would never see its end.
          to.resume().end()
        })
      from.pipe(to)
    }
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const proxy = {
    leadTo,
    address: `127.0.0.1:${server.address().port}`,
    dials: 0,
    isCut: false,
    connections: () => sockets.size / 2,
    cut() {
      proxy.isCut = true
      for (const socket of sockets) socket.destroy()
    },
    /** Open connections stay open, and carry nothing more. */
    silence() {
      for (const socket of sockets) socket.unpipe().resume()
    },
    heal() {
      proxy.isCut = false
    },
    moreDials(count) {
      const wanted = proxy.dials + count
      return eventually(() => expect(proxy.dials).toBeGreaterThanOrEqual(wanted), 40_000)
    },
  }
  onTestFinished(() => {
    proxy.cut()
    server.close()
  })
  return proxy
}
