import { vi } from 'vitest'
import { hciController } from './hci-controller.ts'
import { serialPty } from './serial-pty.ts'

/** An emulated Bluetooth dongle, for `{ driver: 'uart', device: controller.path }`. It starts unplugged. */
export function h4Controller(behaviour = {}) {
  const pty = serialPty((chunk) => controller.receive(chunk))
  const controller = hciController(pty.write, behaviour)

  return {
    path: pty.path,
    plugIn: pty.plugIn,
    async unplug() {
      await pty.unplug()
      controller.powerOff()
    },
    close: pty.close,
    untilScanning: () => vi.waitUntil(controller.isScanning, { timeout: 60_000, interval: 10 }),
    state: controller.state,
    isScanning: controller.isScanning,
    filtersDuplicates: controller.filtersDuplicates,
    /** Each is `{ address, rssi, data }`. Like a real radio, it hears nothing unless it is scanning. */
    async advertise(...advertisements) {
      if (controller.hears()) await pty.write(Buffer.concat(advertisements.map(controller.report)))
    },
    sendRaw: pty.write,
  }
}
