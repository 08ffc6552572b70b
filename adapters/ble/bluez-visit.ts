import type NodeBle from 'node-ble'
import type { Clock } from '../../gateway/base/clock.ts'
import { fullUuid } from './bluez-fields.ts'
import { CONNECT_TIMEOUT_MS, type Gatt, NOT_CONNECTED } from './radio.ts'
import { type Properties, SystemBus } from './system-bus.ts'

const DISCOVERY_TIMEOUT_MS = 8000
const RESOLVED_POLL_MS = 100

/** Uses a bus connection of its own: node-ble never withdraws its match rules, and the bus allows only so many. */
export async function visitThroughBluez<Result>(
  clock: Clock,
  radio: string,
  address: string,
  work: (gatt: Gatt) => Promise<Result>,
): Promise<Result> {
  const bus = new SystemBus(clock)
  try {
    const adapter = await bus.answer(bus.bluetooth.getAdapter(radio))
    const device = await bus.answer(adapter.getDevice(address.toUpperCase()))
    const anothersLink = await bus.answer(device.isConnected())
    try {
      if (!anothersLink) await bus.answer(device.connect(), CONNECT_TIMEOUT_MS, NOT_CONNECTED)
      const listed = untilResolved(bus, clock, `/org/bluez/${radio}/dev_${address.toUpperCase().replaceAll(':', '_')}`)
      const server = await bus.answer(
        listed.then(() => device.gatt()),
        DISCOVERY_TIMEOUT_MS,
        'it did not list its services',
      )
      return await work(gattOf(bus, server))
    } finally {
      // This also calls off an attempt that is still under way.
      if (!anothersLink) await bus.answer(device.disconnect()).catch(() => {})
    }
  } finally {
    bus.close()
  }
}

/** node-ble reads the property and only then listens for its change, so it can miss it. Ends when the bus is closed. */
async function untilResolved(bus: SystemBus, clock: Clock, path: string): Promise<void> {
  const call = { path, interface: 'org.freedesktop.DBus.Properties', member: 'GetAll', signature: 's' }
  for (;;) {
    const [{ Connected, ServicesResolved }] = (await bus.call({ ...call, body: ['org.bluez.Device1'] })).body as [
      Properties,
    ]
    if (ServicesResolved?.value) return
    if (!Connected?.value) throw new Error('it dropped the connection')
    await new Promise<void>((resolve) => clock.after(RESOLVED_POLL_MS, resolve))
  }
}

function gattOf(bus: SystemBus, server: NodeBle.GattServer): Gatt {
  return async (serviceUuid, uuid) => {
    // Both only look in what `gatt` has listed.
    const found = await server
      .getPrimaryService(fullUuid(serviceUuid))
      .then((service) => service.getCharacteristic(fullUuid(uuid)))
      .catch(() => undefined)
    return (
      found && {
        read: () => bus.answer(found.readValue()),
        write: (value) => bus.answer(found.writeValueWithoutResponse(Buffer.from(value))),
      }
    )
  }
}
