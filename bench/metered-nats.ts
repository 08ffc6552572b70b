import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Server } from 'node:net'
import { freePort, startNats } from './brokers.ts'

/** Totals so far. Messages and bytes are of all connections, in both directions; `sentBytes` is what went to `watchedUrl`. */
export type Reading = Record<
  | 'seconds'
  | 'messages'
  | 'wireBytes'
  | 'sentBytes'
  | 'cpuMs'
  | 'streamBytes'
  | 'consumers'
  | 'subscriptions'
  | 'memoryBytes',
  number
>

export interface MeteredNats {
  url: string
  /** Another way to the same server. */
  watchedUrl: string
  read(): Promise<Reading>
  stop(): Promise<void>
}

/** One nats-server behind a relay that counts bytes, since the server's own count leaves out subjects and framing. */
export async function startMeteredNats(): Promise<MeteredNats> {
  const monitorPort = await freePort()
  const server = await startNats(monitorPort)
  let wireBytes = 0
  let sentBytes = 0
  const startRelay = (isWatched: boolean): Server =>
    createServer({ noDelay: true }, (site) => {
      const upstream = connect({ port: server.port, host: '127.0.0.1', noDelay: true })
      for (const [from, to] of [
        [site, upstream],
        [upstream, site],
      ] as const) {
        from.on('error', () => to.destroy()).pipe(to)
        from.on('data', (chunk: Buffer) => {
          wireBytes += chunk.length
          if (isWatched && to === site) sentBytes += chunk.length
        })
      }
    }).listen(0, '127.0.0.1')
  const [relay, watched] = [startRelay(false), startRelay(true)]
  await Promise.all([once(relay, 'listening'), once(watched, 'listening')])
  const ask = async <T>(page: string): Promise<T> =>
    (await fetch(`http://127.0.0.1:${monitorPort}/${page}`)).json() as Promise<T>

  async function read(): Promise<Reading> {
    const [{ connections }, { mem, subscriptions }, { bytes, consumers }] = await Promise.all([
      ask<{ connections: { in_msgs: number; out_msgs: number }[] }>('connz'),
      ask<{ mem: number; subscriptions: number }>('varz'),
      ask<{ bytes: number; consumers: number }>('jsz'),
    ])
    return {
      seconds: performance.now() / 1000,
      messages: connections.reduce((sum, each) => sum + each.in_msgs + each.out_msgs, 0),
      wireBytes,
      sentBytes,
      cpuMs: server.cpuSeconds() * 1000,
      streamBytes: bytes,
      consumers,
      subscriptions,
      memoryBytes: mem,
    }
  }

  return {
    url: `nats://127.0.0.1:${(relay.address() as AddressInfo).port}`,
    watchedUrl: `nats://127.0.0.1:${(watched.address() as AddressInfo).port}`,
    read,
    stop: (): Promise<void> => {
      relay.close()
      watched.close()
      return server.stop()
    },
  }
}
