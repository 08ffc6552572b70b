import { connect } from 'node:net'
import type { Clock } from '../../gateway/base/clock.ts'
import { addressText } from '../../gateway/base/socket-ends.ts'
import type { Connection, ConnectionEvents } from '../keep-connected.ts'
import { GpsdReports } from './gpsd-reports.ts'
import type { NmeaEvents } from './nmea-decoder.ts'

const CHECK_MS = 10_000

export interface GpsdAddress {
  host: string
  port: number
}

/** Watches gpsd, which looks after the receiver itself: its baud rate, its protocol and its being unplugged. */
export function openGpsd(address: GpsdAddress, clock: Clock, events: ConnectionEvents, output: NmeaEvents): Connection {
  const name = `gpsd at ${addressText(address)}`
  let answered = false
  let receiving = false
  const reports = new GpsdReports(output, (kind) => {
    answered = true
    if (kind !== 'TPV') return
    receiving = true
    events.working(`reading ${name}`)
  })
  const socket = connect(address.port, address.host).setEncoding('utf8')
  socket.on('data', (chunk: string) => reports.push(chunk))
  socket.on('error', ({ code, message }: NodeJS.ErrnoException) =>
    events.lost(code === 'ECONNREFUSED' ? `there is no ${name}` : `cannot reach ${name}: ${message || code}`),
  )
  socket.on('close', () => events.lost(`${name} closed the connection`))
  socket.write('?WATCH={"enable":true,"json":true};\n')

  function check(): void {
    cancelCheck = clock.after(CHECK_MS, check)
    if (!answered) events.lost(`${name} does not answer`)
    else if (!receiving) events.stalled(`${name} hears no receiver`)
    answered = false
    receiving = false
    // With no receiver it has nothing to say, and could not be told from one that is gone.
    socket.write('?VERSION;\n')
  }
  let cancelCheck = clock.after(CHECK_MS, check)

  return {
    async close() {
      cancelCheck()
      socket.destroy()
    },
  }
}
