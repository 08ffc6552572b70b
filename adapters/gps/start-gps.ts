import type { Cancel, Clock } from '../../gateway/base/clock.ts'
import type { Logger } from '../../gateway/base/logger.ts'
import { addressText } from '../../gateway/base/socket-ends.ts'
import { ThrottledWarnings } from '../../gateway/base/throttled-warnings.ts'
import type { Adapter } from '../adapter.ts'
import { type Connection, type ConnectionEvents, keepConnected } from '../keep-connected.ts'
import { superviseSerialLine } from '../serial-line.ts'
import { BaudSearch } from './baud-search.ts'
import type { Fix } from './fix.ts'
import { type GpsdAddress, openGpsd } from './gpsd.ts'
import { NmeaDecoder, type NmeaEvents } from './nmea-decoder.ts'

export type { Fix }

/** Longer than any gap within one moment's sentences, and well short of the second between two moments. */
const END_OF_MOMENT_MS = 300
/** Any program may change an open port's settings, and a USB adapter may stop reading. Opening it again starts afresh. */
const REOPEN_AFTER_MS = 120_000

interface SerialOptions {
  port: string
  baud: number | 'auto'
}

export type GpsOptions = SerialOptions | { gpsd: GpsdAddress }

export interface GpsHost {
  clock: Clock
  logger: Logger
  onFix(fix: Fix): void
}

/** Reads fixes from an NMEA receiver on a serial port, or from gpsd. */
export function startGps(options: GpsOptions, host: GpsHost): Adapter {
  const warnings = new ThrottledWarnings(host.logger, host.clock)
  const source = 'gpsd' in options ? addressText(options.gpsd) : options.port
  const figures = { ['gpsd' in options ? 'gpsd' : 'port']: source, fixes: 0, malformed: 0 }
  const output: NmeaEvents = {
    onFix(fix) {
      figures.fixes += 1
      try {
        host.onFix(fix)
      } catch (error) {
        warnings.warn('fix', `GPS: a fix could not be handled: ${(error as Error).message}`)
      }
    },
    onMalformed(cause) {
      figures.malformed += 1
      warnings.warn('malformed', `GPS: ignored a sentence from ${source}: ${cause}`)
    },
  }
  const connect = async (events: ConnectionEvents): Promise<Connection> =>
    'gpsd' in options
      ? openGpsd(options.gpsd, host.clock, events, output)
      : openReceiver(options, host.clock, events, output)
  return keepConnected({ label: 'GPS', connect, figures: () => figures }, host)
}

async function openReceiver(
  { port: path, baud }: SerialOptions,
  clock: Clock,
  events: ConnectionEvents,
  output: NmeaEvents,
): Promise<Connection> {
  const { SerialPort } = await import('serialport')
  const search = new BaudSearch(baud)
  const port = new SerialPort({ path, baudRate: search.baud })
  const line = superviseSerialLine(port, clock, events.lost)
  const decoder = new NmeaDecoder(output)
  let cancelEndOfMoment: Cancel | undefined

  port.on('data', (chunk: Buffer) => {
    const soundBefore = decoder.soundSentences
    decoder.push(chunk.toString('latin1'))
    if (decoder.soundSentences === soundBefore) return
    search.heard()
    events.working(`reading ${path} at ${search.baud} baud`)
    cancelEndOfMoment?.()
    cancelEndOfMoment = clock.after(END_OF_MOMENT_MS, () => decoder.finishMoment())
  })

  const stopSearch = search.start(clock, {
    // An adapter that cannot do one rate hears nothing at it, and the search moves on.
    setBaud: (baudRate) => port.update({ baudRate }, () => {}),
    onSilence(forMs) {
      const cause = `no NMEA sentences from ${path} at ${baud === 'auto' ? 'any usual rate' : `${baud} baud`}`
      if (forMs < REOPEN_AFTER_MS) events.stalled(cause)
      else events.lost(cause)
    },
  })

  return {
    close() {
      port.removeAllListeners('data')
      stopSearch()
      cancelEndOfMoment?.()
      decoder.finishMoment()
      return line.close()
    },
  }
}
