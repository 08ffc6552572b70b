import { EventEmitter } from 'node:events'
import { createNobleHci } from '../../adapters/ble/noble-hci.ts'
import { hciController } from './hci-controller.ts'

/** A machine with one emulated radio, for `startBle`: the real noble, over a stand-in for the kernel's socket. */
export function emulatedKernel(behaviour = {}) {
  const controller = hciController((packet) => queueMicrotask(() => socket.emit('data', packet)), behaviour)
  const socket = Object.assign(new EventEmitter(), {
    start() {},
    stop() {},
    setFilter() {},
    bindRaw() {},
    isDevUp: () => true,
    write: controller.receive,
  })
  return {
    controller,
    socket,
    listRadios: async () => ['hci0'],
    createHci: (options) => Object.assign(createNobleHci(options), { _socket: socket }),
    advertise: (advertisement) => controller.hears() && socket.emit('data', controller.report(advertisement)),
  }
}
