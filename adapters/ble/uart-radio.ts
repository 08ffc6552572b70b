import { type SerialLine, superviseSerialLine } from '../serial-line.ts'
import { createNobleHci, type HciSocket } from './noble-hci.ts'
import type { Radio, ScanContext } from './radio.ts'
import { scan } from './scan.ts'

/** What Zephyr's `hci_uart` firmware uses. A USB dongle ignores the rate. */
const DEFAULT_BAUD = 1_000_000

interface UartSocket extends HciSocket {
  _serialDevice: SerialLine | null
  _handleReconnection(): void
}

/** Scans with a controller that speaks H4 on a serial port. */
export function openUartRadio(port: string, baud: number | undefined, context: ScanContext): Radio {
  const baudRate = baud ?? DEFAULT_BAUD
  const hci = createNobleHci({ hciDriver: 'uart', bindParams: { uart: { port, baudRate } } })
  const socket = hci._socket as UartSocket
  // The driver's own retries would race with ours, give up after ten seconds, and outlive `stop`.
  socket._handleReconnection = () => {}

  const scanner = scan(hci, port, context)
  const serialPort = socket._serialDevice
  if (!serialPort) {
    void scanner.close()
    throw new Error(`cannot open "${port}" at ${baudRate} baud`)
  }
  const line = superviseSerialLine(serialPort, context.clock, context.events.lost)

  return {
    ...scanner,
    async close() {
      await scanner.close()
      await line.close()
      hci.stop()
      // Stopping removes every listener from the port, and a write still under way is about to fail.
      serialPort.on('error', () => {})
    },
  }
}
