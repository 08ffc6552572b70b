import { visit } from './hci-visit.ts'
import type { NobleHci } from './noble-hci.ts'
import type { Radio, ScanContext } from './radio.ts'
import { ReportChains } from './report-chains.ts'
import { ScanSwitch } from './scan-switch.ts'
import { Waits } from './waits.ts'

const START_TIMEOUT_MS = 10_000
const RSSI_UNAVAILABLE = 127
/** Of a legacy report's event type: the two connectable kinds come first. */
const LAST_CONNECTABLE_TYPE = 1
/** A bit of an extended report's event type. */
const CONNECTABLE = 0x01

/** Brings the controller up and passes on every report, remembering none. `radio` names it in messages. */
export function scan(hci: NobleHci, radio: string, context: ScanContext): Radio {
  const { clock, events } = context
  const waits = new Waits(clock)
  const scanSwitch = new ScanSwitch(hci, waits, context.onDisturbed)
  const chains = new ReportChains(clock)
  const cancelTimeout = clock.after(START_TIMEOUT_MS, () =>
    events.lost(`${radio} does not answer as an HCI controller`),
  )

  function scanning(): void {
    cancelTimeout()
    events.working(`scanning with ${radio}`)
  }

  function report(address: string, addressType: string, connectable: boolean, rssi: number, data: Buffer): void {
    scanning()
    hci.emit('advertiser', address, addressType, connectable)
    // Copied, because the report is a view of a larger buffer that it would keep alive.
    if (rssi !== RSSI_UNAVAILABLE) context.onAdvertisement({ address, rssi, data: new Uint8Array(data) })
  }

  containParserErrors(hci, context)
  enableScanWhenReady(hci, (status) => {
    if (status === 0) scanning()
    else events.lost(`${radio} refuses to scan (HCI status 0x${status.toString(16)})`)
  })
  hci.on('leAdvertisingReport', (_status, type, address, addressType, data, rssi) =>
    report(address, addressType, type <= LAST_CONNECTABLE_TYPE, rssi, data),
  )
  hci.on('leExtendedAdvertisingReport', (_status, type, address, addressType, _txPower, rssi, fragment) => {
    const data = chains.take(address, type, fragment)
    if (data) report(address, addressType, (type & CONNECTABLE) !== 0, rssi, data)
  })
  hci.on('stateChange', (state: string) => {
    if (state === 'unsupported') events.lost(`${radio} does not support Bluetooth Low Energy`)
  })
  hci.init()

  return {
    isScanning: () => scanSwitch.isOn(),
    restartScan: () => scanSwitch.restart(),
    visit: (address, work) => visit({ hci, scanSwitch, waits, context }, address, work),
    async close() {
      cancelTimeout()
      waits.end('the radio was lost')
      hci.removeAllListeners()
    },
  }
}

/** noble reads past the end of a short packet, and nothing would catch what that throws. */
function containParserErrors(hci: NobleHci, { onMalformed }: ScanContext): void {
  const parse = hci.onSocketData.bind(hci)
  hci.onSocketData = (packet) => {
    try {
      parse(packet)
    } catch (error) {
      onMalformed(`${packet.subarray(0, 16).toString('hex')}: ${(error as Error).message}`)
    }
  }
}

function enableScanWhenReady(hci: NobleHci, onAnswer: (status: number) => void): void {
  // noble switches scanning off while it starts, and the answers to that look like the answer to us. Ours is the last.
  let unanswered = 0
  let asked = false
  const setScanEnabled = hci.setScanEnabled.bind(hci)
  hci.setScanEnabled = (enabled, filterDuplicates) => {
    unanswered += 1
    setScanEnabled(enabled, filterDuplicates)
  }
  hci.on('leScanEnableSet', function count(status: number) {
    if (unanswered === 0) return
    unanswered -= 1
    if (!asked || unanswered > 0) return
    hci.off('leScanEnableSet', count)
    onAnswer(status)
  })
  hci.on('stateChange', (state: string) => {
    if (state !== 'poweredOn' || asked) return
    asked = true
    // Duplicates are wanted: each is a fresh signal strength.
    hci.setScanEnabled(true, false)
  })
}
