import { homedir, hostname } from 'node:os'
import { dirname, isAbsolute, join, resolve } from 'node:path'
import { type Limits, limitsFor } from '../broker/limits.ts'
import { BACKBONE } from '../log/origin.ts'
import type { Problem } from '../site/problem.ts'
import { configSchema, type Settings } from './config-schema.ts'
import { usableMemoryBytes } from './usable-memory.ts'
import { YamlFile } from './yaml-file.ts'

export { ConfigError } from './config-error.ts'
export type { Listener } from './network-addresses.ts'

/** waypost.yaml with every default filled in and every path absolute. */
export interface Config extends Settings {
  file?: string
  name: string
  data: string
  limits: Limits
}

/** The file to use where `--config` names none. The Debian package's wrapper sets it. */
export function defaultConfigFile(): string | undefined {
  return process.env.WAYPOST_CONFIG || undefined
}

/** Throws `ConfigError`. */
export function loadConfig(file = defaultConfigFile()): { config: Config; warnings: string[] } {
  if (file === undefined) {
    const settings = configSchema.parse({ adapters: { ble: { driver: 'auto' } } })
    return { config: withMachineDefaults(settings, join(userStateFolder(), 'waypost')), warnings: [] }
  }
  const yaml = new YamlFile(file)
  const settings = yaml.parse(configSchema)
  yaml.refuse([...contradictions(settings)])

  const folder = dirname(resolve(file))
  resolvePaths(settings, folder)
  return {
    config: { ...withMachineDefaults(settings, join(folder, 'data')), file: resolve(file) },
    warnings: yaml.describe([...withoutEffect(settings)]),
  }
}

function withMachineDefaults(settings: Settings, fallbackData: string): Config {
  // systemd joins several state directories with colons.
  const stateDirectory = process.env.STATE_DIRECTORY?.split(':')[0]
  return {
    ...settings,
    name: settings.name ?? (hostname().split('.')[0] || 'waypost'),
    data: settings.data ?? resolve(stateDirectory || fallbackData),
    limits: limitsFor(usableMemoryBytes(), settings.limits),
  }
}

function userStateFolder(): string {
  const chosen = process.env.XDG_STATE_HOME
  return chosen && isAbsolute(chosen) ? chosen : join(homedir(), '.local', 'state')
}

function* withoutEffect({ overlay = {} }: Settings): Iterable<Problem> {
  if (overlay.backbone && overlay.uplink) {
    const message = 'is not used, since this gateway has an uplink. Only the root of a tree joins a backbone.'
    yield { path: ['overlay', 'backbone'], message }
  }
  for (const key of overlay.backbone ? [] : (['nats', 'routeBy', 'sharedUsers'] as const)) {
    if (overlay[key]) yield { path: ['overlay', key], message: 'has no effect without overlay.backbone.' }
  }
}

function* contradictions({ name, mqtt, overlay, adapters: { ble, gps } }: Settings): Iterable<Problem> {
  const taken = new Set<string>()
  const listed = [
    ...mqtt.listen.map((each, index) => ({ ...each, path: ['mqtt', 'listen', index] })),
    ...(mqtt.aedes?.listen ?? []).map((each, index) => ({ ...each, path: ['mqtt', 'aedes', 'listen', index] })),
  ]
  for (const { host, port, path } of listed) {
    const address = `port ${port} of ${host}`
    if (port !== 0 && taken.has(address)) yield { path, message: `${address} is listed twice.` }
    taken.add(address)
  }
  if (overlay?.mesh?.length && overlay.secret === undefined) {
    yield { path: ['overlay', 'mesh'], message: 'a mesh needs overlay.secret, the same at every member.' }
  }
  if (name === BACKBONE) yield { path: ['name'], message: `${BACKBONE} is the backbone's own name.` }
  if ((overlay?.nats?.cert === undefined) !== (overlay?.nats?.key === undefined)) {
    yield { path: ['overlay', 'nats'], message: 'needs both "cert" and "key", or neither.' }
  }
  if (ble?.driver === 'uart' && ble.device === undefined) {
    yield { path: ['adapters', 'ble'], message: 'the uart driver needs "device", such as /dev/ttyACM0.' }
  }
  if (gps && gps.port === undefined && gps.gpsd === undefined) {
    yield { path: ['adapters', 'gps'], message: 'needs "port", such as /dev/ttyUSB0.' }
  }
}

function resolvePaths(settings: Settings, folder: string): void {
  const absolute = (path: string): string =>
    resolve(
      folder,
      path.replace(/^~(?=\/|$)/, () => homedir()),
    )
  const { tls, aedes } = settings.mqtt
  const { ble, gps } = settings.adapters
  if (settings.data) settings.data = absolute(settings.data)
  if (settings.site) settings.site = absolute(settings.site)
  if (tls) Object.assign(tls, { cert: absolute(tls.cert), key: absolute(tls.key) })
  if (aedes?.module) aedes.module = absolute(aedes.module)
  if (tls?.ca) tls.ca = absolute(tls.ca)
  const nats = settings.overlay?.nats ?? {}
  for (const key of ['credentials', 'ca', 'cert', 'key'] as const) if (nats[key]) nats[key] = absolute(nats[key])
  for (const broker of settings.adapters.brokers ?? []) if (broker.ca) broker.ca = absolute(broker.ca)
  if (gps?.port) gps.port = absolute(gps.port)
  // For the other drivers it names an adapter, such as hci0.
  if (ble?.device && (ble.driver === 'uart' || ble.device.includes('/'))) ble.device = absolute(ble.device)
}
