import { EventEmitter } from 'node:events'
import { BluezDevices } from './bluez-devices.ts'
import { visitThroughBluez } from './bluez-visit.ts'
import {
  HEAR_TIMEOUT_MS,
  type HeardAdvertisement,
  NOT_HEARD,
  type Radio,
  radioName,
  type ScanContext,
  switchedOff,
} from './radio.ts'
import { type BusMessage, type Properties, SystemBus } from './system-bus.ts'

const ADAPTER = 'org.bluez.Adapter1'
const DEVICE = 'org.bluez.Device1'
const PROPERTIES = 'org.freedesktop.DBus.Properties'
const OBJECT_MANAGER = 'org.freedesktop.DBus.ObjectManager'
const WEAKEST_RSSI = -127
const MATCH_RULES = [
  "type='signal',sender='org.bluez'",
  "type='signal',sender='org.freedesktop.DBus',member='NameOwnerChanged',arg0='org.bluez'",
]

type Interfaces = Record<string, Properties | undefined>

/** Scans through BlueZ, sharing the radio with other programs. Rejects, having reported nothing, if it cannot start. */
export async function openBluezRadio(device: string | undefined, context: ScanContext): Promise<Radio> {
  let lost: ((cause: string) => void) | undefined
  const bus = new SystemBus(context.clock, (cause) => lost?.(cause))
  try {
    // Asked first, because any call to BlueZ would start it, and it may have been stopped on purpose.
    const [owner] = (await bus.ask('GetNameOwner', 'org.bluez')).body
    const radios = (await bus.answer(bus.bluetooth.adapters())).filter((name) => /^hci\d+$/.test(name)).sort()
    const wanted = radioName(device)
    const name = radios.find((radio) => wanted === undefined || radio === wanted)
    if (!name)
      throw new Error(`BlueZ has no radio${wanted ? ` "${wanted}" (found: ${radios.join(', ') || 'none'})` : ''}`)
    const radio = new BluezRadio(bus, name, context)
    await radio.start(owner as string, (cause) => lost?.(cause))
    lost = context.events.lost
    context.events.working(`scanning with ${name} through BlueZ`)
    return radio
  } catch (error) {
    bus.close()
    throw error
  }
}

class BluezRadio implements Radio {
  readonly #bus: SystemBus
  readonly #name: string
  readonly #path: string
  readonly #context: ScanContext
  readonly #devices: BluezDevices
  readonly #heard = new EventEmitter()
  /** While it is, BlueZ's news of the scan stopping is of our own doing. */
  #switching = false

  constructor(bus: SystemBus, name: string, context: ScanContext) {
    this.#bus = bus
    this.#name = name
    this.#path = `/org/bluez/${name}`
    this.#context = context
    this.#devices = new BluezDevices(context.clock, (device) =>
      bus.tell({ path: this.#path, interface: ADAPTER, member: 'RemoveDevice', signature: 'o', body: [device] }),
    )
  }

  async start(owner: string, lost: (cause: string) => void): Promise<void> {
    const bus = this.#bus
    bus.onSignal((signal) => {
      try {
        if (signal.sender === owner) this.#take(signal, lost)
        else if (signal.sender === 'org.freedesktop.DBus' && signal.member === 'NameOwnerChanged') lost('BlueZ stopped')
      } catch (error) {
        this.#context.onMalformed(`${signal.member} from BlueZ: ${(error as Error).message}`)
      }
    })
    for (const rule of MATCH_RULES) await bus.ask('AddMatch', rule)
    const [objects] = (await bus.call({ path: '/', interface: OBJECT_MANAGER, member: 'GetManagedObjects' })).body
    // What BlueZ remembers may be hours old, so none of it is passed on.
    for (const [path, { [DEVICE]: properties }] of Object.entries(objects as Record<string, Interfaces>)) {
      if (properties && this.#holds(path)) this.#devices.added(path, properties)
    }
    await this.#switchOn()
    await this.#discover().catch(async (error: Error) => {
      if (!this.#context.mayReset(error.message)) throw error
      await this.powerCycle()
      await this.#discover()
    })
  }

  async isScanning(): Promise<boolean> {
    const adapter = await this.#bus.answer(this.#bus.bluetooth.getAdapter(this.#name))
    return this.#bus.answer(adapter.isDiscovering())
  }

  async restartScan(): Promise<void> {
    this.#switching = true
    try {
      // It is refused if BlueZ knows that the scan is over.
      await this.#call('StopDiscovery').catch(() => {})
      await this.#switchOn()
      await this.#discover()
    } finally {
      this.#switching = false
    }
  }

  async powerCycle(): Promise<void> {
    await this.#setPowered(false)
    await this.#switchOn()
  }

  readonly visit: Radio['visit'] = async (address, work) => {
    // BlueZ connects only to a device that it has heard lately.
    await this.#bus.waits.event([this.#heard, address], { limitMs: HEAR_TIMEOUT_MS, late: NOT_HEARD }, () => true)
    return visitThroughBluez(this.#context.clock, this.#name, address, work).finally(this.#context.onDisturbed)
  }

  /** BlueZ ends the scan of a program that leaves the bus. */
  async close(): Promise<void> {
    this.#bus.close()
  }

  #take({ member, path, body }: BusMessage, lost: (cause: string) => void): void {
    if (member === 'PropertiesChanged') {
      const [name, properties] = body as [string, Properties]
      if (name === DEVICE && this.#holds(path)) this.#report(this.#devices.changed(path, properties))
      const stopped = properties.Discovering?.value === false || properties.Powered?.value === false
      if (path === this.#path && stopped && !this.#switching) this.#context.onDisturbed()
    } else if (member === 'InterfacesAdded') {
      const [added, { [DEVICE]: properties }] = body as [string, Interfaces]
      if (properties && this.#holds(added)) this.#report(this.#devices.added(added, properties))
    } else if (member === 'InterfacesRemoved') {
      const [removed, names] = body as [string, string[]]
      if (names.includes(DEVICE)) this.#devices.removed(removed)
      if (removed === this.#path && names.includes(ADAPTER)) lost(`${this.#name} is unplugged`)
    }
  }

  #report(advertisement: HeardAdvertisement | undefined): void {
    if (!advertisement) return
    this.#heard.emit(advertisement.address)
    this.#context.onAdvertisement(advertisement)
  }

  #holds(path: string): boolean {
    return path.startsWith(`${this.#path}/dev_`)
  }

  /** node-ble's own method refuses while another program scans, and lets BlueZ hold back repeated data. */
  async #discover(): Promise<void> {
    const filter = {
      Transport: this.#bus.variant('s', 'le'),
      DuplicateData: this.#bus.variant('b', true),
      // It shuts nothing out. Without a threshold, BlueZ may report only changes of 8 dB or more.
      RSSI: this.#bus.variant('n', WEAKEST_RSSI),
    }
    try {
      await this.#call('SetDiscoveryFilter', 'a{sv}', [filter])
      await this.#call('StartDiscovery')
    } catch (error) {
      throw new Error(`${this.#name} refuses to scan (${(error as Error).message})`)
    }
  }

  async #switchOn(): Promise<void> {
    await this.#setPowered(true).catch((error: Error & { type?: string }) => {
      throw error.type?.startsWith('org.bluez.') ? new Error(switchedOff(this.#name)) : error
    })
  }

  #setPowered(powered: boolean): Promise<unknown> {
    const body = [ADAPTER, 'Powered', this.#bus.variant('b', powered)]
    return this.#bus.call({ path: this.#path, interface: PROPERTIES, member: 'Set', signature: 'ssv', body })
  }

  #call(member: string, signature = '', body: unknown[] = []): Promise<unknown> {
    return this.#bus.call({ path: this.#path, interface: ADAPTER, member, signature, body })
  }
}
