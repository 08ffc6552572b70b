import type { Cancel, Clock } from '../../gateway/log/clock.ts'
import type { ConnectionEvents } from '../keep-connected.ts'
import type { NobleHci } from './noble-hci.ts'

const START_TIMEOUT_MS = 10_000
const RSSI_UNAVAILABLE = 127
const DATA_STATUS = 0x60
const MORE_TO_COME = 0x20

export interface HeardAdvertisement {
  address: string
  rssi: number
  data: Uint8Array
}

export interface ScanContext {
  clock: Clock
  events: ConnectionEvents
  onAdvertisement(advertisement: HeardAdvertisement): void
  onMalformed(cause: string): void
}

/** Brings the controller up and passes on every report, remembering none. `radio` names it in messages. */
export function scan(hci: NobleHci, radio: string, context: ScanContext): Cancel {
  const { clock, events } = context
  const cancelTimeout = clock.after(START_TIMEOUT_MS, () =>
    events.lost(`${radio} does not answer as an HCI controller`),
  )

  function scanning(): void {
    cancelTimeout()
    events.working(`scanning with ${radio}`)
  }

  containParserErrors(hci, context)
  enableScanWhenReady(hci, (status) => {
    if (status === 0) scanning()
    else events.lost(`${radio} refuses to scan (HCI status 0x${status.toString(16)})`)
  })
  onReport(hci, (address, rssi, data) => {
    scanning()
    // Copied, because the report is a view of a larger buffer that it would keep alive.
    if (rssi !== RSSI_UNAVAILABLE) context.onAdvertisement({ address, rssi, data: new Uint8Array(data) })
  })
  hci.on('stateChange', (state: string) => {
    if (state === 'unsupported') events.lost(`${radio} does not support Bluetooth Low Energy`)
  })
  hci.init()

  return () => {
    cancelTimeout()
    hci.removeAllListeners()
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
  hci.on('leScanEnableSet', (status: number) => {
    if (unanswered === 0) return
    unanswered -= 1
    if (asked && unanswered === 0) onAnswer(status)
  })
  hci.on('stateChange', (state: string) => {
    if (state !== 'poweredOn' || asked) return
    asked = true
    // Duplicates are wanted: each is a fresh signal strength.
    hci.setScanEnabled(true, false)
  })
}

function onReport(hci: NobleHci, listener: (address: string, rssi: number, data: Buffer) => void): void {
  hci.on('leAdvertisingReport', (_status, _type, address, _addressType, data, rssi) => listener(address, rssi, data))

  // A long advertisement comes in fragments, which mean nothing apart. Only its signal strength is passed on.
  let fragmentedAddress: string | undefined
  hci.on('leExtendedAdvertisingReport', (_status, type, address, _addressType, _txPower, rssi, data) => {
    const continues = address === fragmentedAddress
    if ((type & DATA_STATUS) === MORE_TO_COME) {
      fragmentedAddress = address
      return
    }
    if (continues) fragmentedAddress = undefined
    listener(address, rssi, continues || type & DATA_STATUS ? Buffer.alloc(0) : data)
  })
}
