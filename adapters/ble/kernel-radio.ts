import { readdir } from 'node:fs/promises'
import { constants } from 'node:os'
import { NotFitted } from '../keep-connected.ts'
import { LastingSocket } from './lasting-socket.ts'
import { createNobleHci, type NobleHci, type NobleOptions, type SocketError } from './noble-hci.ts'
import { type Radio, radioName, type ScanContext, switchedOff } from './radio.ts'
import { scan } from './scan.ts'

export interface Kernel {
  /** Such as `hci0`. */
  listRadios(): Promise<string[]>
  createHci(options: NobleOptions): NobleHci
}

const linux: Kernel = {
  async listRadios() {
    const entries = await readdir('/sys/class/bluetooth').catch(() => [])
    return entries.filter((entry) => /^hci\d+$/.test(entry)).sort()
  },
  createHci: createNobleHci,
}

export interface KernelRadioOptions {
  /** `hci1` or `1`; by default the first. */
  device: string | undefined
  /** Having no radio at all is no fault. */
  optional: boolean
}

/** Scans with a radio that Linux drives, through a raw HCI socket. */
export class KernelRadio {
  readonly #options: KernelRadioOptions
  readonly #kernel: Kernel
  #socket: LastingSocket | undefined

  constructor(options: KernelRadioOptions, kernel = linux) {
    this.#options = options
    this.#kernel = kernel
  }

  async open(context: ScanContext): Promise<Radio> {
    const radio = await this.find()
    const hci = this.#kernel.createHci({ hciDriver: 'native', deviceId: Number(radio.slice('hci'.length)) })
    this.#socket ??= new LastingSocket(hci._socket)
    hci._socket = this.#socket
    hci.onSocketError = (error) => context.events.lost(explain(radio, error))
    hci.on('stateChange', (state: string) => {
      if (state === 'poweredOff') context.events.lost(switchedOff(radio))
    })
    const scanner = scan(hci, radio, context)
    return {
      ...scanner,
      async close() {
        await scanner.close()
        hci.setScanEnabled(false, true)
        hci.stop()
      },
    }
  }

  /** Call once, after the last connection is closed. */
  release(): void {
    this.#socket?.release()
    this.#socket = undefined
  }

  /** The name of the radio to use. Throws if it is not there. */
  async find(): Promise<string> {
    const { device, optional } = this.#options
    const wanted = radioName(device)
    const radios = await this.#kernel.listRadios()
    const radio = radios.find((name) => wanted === undefined || name === wanted)
    if (radio) return radio
    if (wanted !== undefined) throw new Error(`there is no radio "${wanted}" (found: ${radios.join(', ') || 'none'})`)
    throw new (optional ? NotFitted : Error)('this machine has no Bluetooth radio')
  }
}

function explain(radio: string, error: SocketError): string {
  const { EPERM, EACCES, ENETDOWN } = constants.errno
  if (error.errno === EPERM || error.errno === EACCES) return `no permission to use ${radio}; Waypost needs CAP_NET_RAW`
  return error.errno === ENETDOWN ? switchedOff(radio) : `cannot use ${radio}: ${error.message}`
}
