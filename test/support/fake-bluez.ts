import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { Message, sessionBus, Variant } from 'dbus-next'
import { onTestFinished } from 'vitest'
import { temporaryFolder } from './gateway-process.ts'

const HCI0 = '/org/bluez/hci0'
const ADAPTER = 'org.bluez.Adapter1'
const DEVICE = 'org.bluez.Device1'
const CHARACTERISTIC = 'org.bluez.GattCharacteristic1'
const PROPERTIES = 'org.freedesktop.DBus.Properties'
const OBJECT_MANAGER = 'org.freedesktop.DBus.ObjectManager'
/** Each method's arguments, and then its result. */
const METHODS = {
  [PROPERTIES]: { Get: [['s', 's'], 'v'], GetAll: [['s'], 'a{sv}'] },
  [DEVICE]: { Connect: [[]], Disconnect: [[]] },
  [CHARACTERISTIC]: { ReadValue: [['a{sv}'], 'ay'], WriteValue: [['ay', 'a{sv}']] },
}

// dbus-next takes a dictionary's keys from an object, as text, and then refuses them where numbers belong.
const marshallers = createRequire(import.meta.url)('dbus-next/lib/marshallers.js')
const { MakeSimpleMarshaller } = marshallers
marshallers.MakeSimpleMarshaller = (type) => {
  const marshaller = MakeSimpleMarshaller(type)
  return type === 'q' ? { marshall: (stream, key) => marshaller.marshall(stream, Number(key)) } : marshaller
}

export const uuid = (short) => `0000${short}-0000-1000-8000-00805f9b34fb`
const flag = (value) => new Variant('b', value)
const pathOf = (address) => `${HCI0}/dev_${address.toUpperCase().replaceAll(':', '_')}`
const bytesBy = (entries) =>
  Object.fromEntries(Object.entries(entries).map(([key, hex]) => [key, new Variant('ay', Buffer.from(hex, 'hex'))]))

/** Debian's dbus-daemon on a socket of its own. It ends with the test. */
export async function privateBus({ maxConnections = 256 } = {}) {
  const folder = temporaryFolder()
  const address = `unix:path=${join(folder, 'bus')}`
  const policy = '<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>'
  const limit = `<limit name="max_connections_per_user">${maxConnections}</limit>`
  const config = join(folder, 'bus.conf')
  writeFileSync(
    config,
    `<busconfig><listen>${address}</listen>${limit}<policy context="default">${policy}</policy></busconfig>`,
  )
  const daemon = spawn('dbus-daemon', [`--config-file=${config}`, '--nofork', '--print-address'])
  onTestFinished(() => void daemon.kill())
  await Promise.race([once(daemon.stdout, 'data'), once(daemon, 'error')])
  return { address, kill: () => daemon.kill() }
}

/** As much of org.bluez as scans and connects. Like older versions of BlueZ, it never forgets a device by itself. */
export async function fakeBluez(busAddress) {
  const bus = sessionBus({ busAddress }).on('error', () => {})
  const adapter = { Powered: flag(true), Discovering: flag(false) }
  const objects = new Map([
    ['/org/bluez', { 'org.bluez.AgentManager1': {} }],
    [HCI0, { [ADAPTER]: adapter }],
  ])
  const state = { wedged: false, blocked: false, hangs: false, powerCycles: 0, filter: undefined, alerts: [] }
  const signal = (...parts) => bus.send(Message.newSignal(...parts))
  const refuse = (name, text) => Object.assign(new Error(text), { type: `org.bluez.Error.${name}` })

  function change(path, name, changed) {
    Object.assign(objects.get(path)[name], changed)
    signal(path, PROPERTIES, 'PropertiesChanged', 'sa{sv}as', [name, changed, []])
  }

  function introspect(path) {
    const arg = (direction) => (type) => `<arg type="${type}" direction="${direction}"/>`
    const method = ([name, [args, ...result]]) =>
      `<method name="${name}">${[...args.map(arg('in')), ...result.map(arg('out'))].join('')}</method>`
    const interfaces = [PROPERTIES, ...Object.keys(objects.get(path))].map(
      (name) =>
        `<interface name="${name}">${Object.entries(METHODS[name] ?? {})
          .map(method)
          .join(
            '',
          )}${name === PROPERTIES ? '<signal name="PropertiesChanged"><arg type="s"/><arg type="a{sv}"/><arg type="as"/></signal>' : ''}</interface>`,
    )
    const children = [...objects.keys()].filter((other) => other.replace(/\/[^/]+$/, '') === path)
    return `<node>${interfaces.join('')}${children.map((child) => `<node name="${child.split('/').at(-1)}"/>`).join('')}</node>`
  }

  const methods = {
    Introspect: (path) => ['s', [introspect(path)]],
    GetManagedObjects: () => ['a{oa{sa{sv}}}', [Object.fromEntries(objects)]],
    Get: (path, name, property) => ['v', [objects.get(path)[name][property]]],
    GetAll: (path, name) => ['a{sv}', [objects.get(path)[name]]],
    Set(_path, _name, _property, Powered) {
      if (state.blocked) throw refuse('Failed', 'Blocked through rfkill')
      if (!Powered.value) Object.assign(state, { wedged: false, powerCycles: state.powerCycles + 1 })
      change(HCI0, ADAPTER, Powered.value ? { Powered } : { Powered, Discovering: flag(false) })
    },
    SetDiscoveryFilter(_path, filter) {
      state.filter = filter
    },
    StartDiscovery() {
      if (state.wedged || !adapter.Powered.value) throw refuse('InProgress', 'Operation already in progress')
      change(HCI0, ADAPTER, { Discovering: flag(true) })
    },
    StopDiscovery() {
      if (!adapter.Discovering.value) throw refuse('Failed', 'No discovery started')
      change(HCI0, ADAPTER, { Discovering: flag(false) })
    },
    RemoveDevice(_path, device) {
      objects.delete(device)
      signal('/', OBJECT_MANAGER, 'InterfacesRemoved', 'oas', [device, [DEVICE]])
    },
    Connect(path) {
      change(path, DEVICE, { Connected: flag(true) })
      if (state.hangs) return 'never'
      for (const [service, characteristic] of [
        ['1803', '2a06'],
        ['1802', '2a06'],
        ['180f', '2a19'],
      ]) {
        const servicePath = `${path}/service${service}`
        objects.set(servicePath, { 'org.bluez.GattService1': { UUID: new Variant('s', uuid(service)) } })
        objects.set(`${servicePath}/char0001`, { [CHARACTERISTIC]: { UUID: new Variant('s', uuid(characteristic)) } })
      }
      setTimeout(() => change(path, DEVICE, { ServicesResolved: flag(true) }), 20)
    },
    Disconnect: (path) => change(path, DEVICE, { Connected: flag(false), ServicesResolved: flag(false) }),
    ReadValue: () => ['ay', [Buffer.of(64)]],
    WriteValue(path, [level], { type }) {
      if (path.includes('service1802') && type.value === 'command') state.alerts.push(level)
    },
  }

  bus.addMethodHandler((call) => {
    try {
      const answer = methods[call.member](call.path, ...call.body)
      if (answer !== 'never' && !(call.flags & 1)) bus.send(Message.newMethodReturn(call, ...(answer ?? [])))
    } catch (error) {
      bus.send(Message.newError(call, error.type ?? 'org.bluez.Error.Failed', error.message))
    }
    return true
  })
  await bus.requestName('org.bluez')

  return {
    state,
    isScanning: () => adapter.Discovering.value,
    stopScan: methods.StopDiscovery,
    device: (address) => objects.get(pathOf(address))?.[DEVICE],
    deviceCount: () => objects.size - 2,
    quit: () => bus.disconnect(),
    /** `manufacturer` and `services` give hex by company and by UUID. Without `DuplicateData`, earlier entries stay. */
    advertise({ address, rssi, manufacturer, services, name, paired = false }) {
      const path = pathOf(address)
      const known = objects.get(path)?.[DEVICE]
      const earlier = state.filter?.DuplicateData?.value ? undefined : known
      const merged = (signature, property, entries) =>
        entries && { [property]: new Variant(signature, { ...earlier?.[property]?.value, ...bytesBy(entries) }) }
      const properties = {
        ...(known?.RSSI.value !== rssi && { RSSI: new Variant('n', rssi) }),
        ...(name && { Name: new Variant('s', name) }),
        ...merged('a{qv}', 'ManufacturerData', manufacturer),
        ...merged('a{sv}', 'ServiceData', services),
      }
      if (known) return change(path, DEVICE, properties)
      const link = { Paired: flag(paired), Connected: flag(false), ServicesResolved: flag(false) }
      objects.set(path, { [DEVICE]: { ...properties, ...link } })
      signal('/', OBJECT_MANAGER, 'InterfacesAdded', 'oa{sa{sv}}', [path, objects.get(path)])
    },
  }
}
