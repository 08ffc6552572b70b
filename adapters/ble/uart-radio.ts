import { type SerialLine, superviseSerialLine } from '../serial-line.ts'
import { paceCommands } from './command-pacer.ts'
import { createNobleHci, type HciSocket } from './noble-hci.ts'
import type { Radio, ScanContext } from './radio.ts'
import { scan } from './scan.ts'

/** What Zephyr's `hci_uart` firmware uses. A USB dongle ignores the rate. */
const DEFAULT_BAUD = 1_000_000
/** The answer to a reset, in hex. Its fourth byte is how many commands the controller has room for. */
const RESET_DONE = /040e04..030c00/

interface UartSocket extends HciSocket {
  _serialDevice: SerialLine | null
  _handleReconnection(): void
  waitForReset(received: Buffer): void
}

/** Scans with a controller that speaks H4 on a serial port. */
export function openUartRadio(port: string, baud: number | undefined, context: ScanContext): Radio {
  const baudRate = baud ?? DEFAULT_BAUD
  const hci = createNobleHci({ hciDriver: 'uart', bindParams: { uart: { port, baudRate } } })
  const socket = hci._socket as UartSocket
  // The driver's own retries would race with ours, give up after ten seconds, and outlive `stop`.
  socket._handleReconnection = () => {}

  // It knows that answer only from a controller with room for one, two or five.
  const waitForReset = socket.waitForReset.bind(socket)
  socket.waitForReset = (received) => {
    if (RESET_DONE.test(received.toString('hex'))) waitForReset(Buffer.from('040e0401030c00', 'hex'))
  }
  const stopPacing = paceCommands(hci, context.clock)
  const scanner = scan(hci, port, context)
  // noble starts the socket again when the controller comes up, which would reopen a closing port and keep it locked.
  socket.start = () => {}
  const serialPort = socket._serialDevice
  if (!serialPort) {
    stopPacing()
    void scanner.close()
    throw new Error(`cannot open "${port}" at ${baudRate} baud`)
  }
  const line = superviseSerialLine(serialPort, context.clock, context.events.lost)

  return {
    ...scanner,
    async close() {
      stopPacing()
      await scanner.close()
      await line.close()
      hci.stop()
      // Stopping removes every listener from the port, and a write still under way is about to fail.
      serialPort.on('error', () => {})
    },
  }
}
