import type { DeviceDefinition } from '../site/device-definition.ts'
import type { Registry } from '../site/registry.ts'
import { LateCopies } from './late-copies.ts'
import { ReadingPacer } from './reading-pacer.ts'

const IDENTITIES = ['address', 'ibeacon', 'topic'] as const

type Identity = (typeof IDENTITIES)[number]

export interface PairedDevice {
  readonly name: string
  readonly definition: DeviceDefinition
  readonly key: Uint8Array | undefined
  readonly pacer: ReadingPacer
  readonly copies: LateCopies
}

/** The registry's devices, by what recognises them. It follows the registry, which also bounds it. */
export class PairedDevices {
  readonly #byName = new Map<string, PairedDevice>()
  /** A list, because a replacement may be paired before the old device is removed. The newest claim counts. */
  readonly #claims: Record<Identity, Map<string, PairedDevice[]>> = {
    address: new Map(),
    ibeacon: new Map(),
    topic: new Map(),
  }

  constructor(registry: Registry) {
    for (const [name, definition] of registry.all('devices')) this.#add(name, definition)
    registry.onChange(({ kind, name }) => {
      if (kind !== 'devices') return
      this.#remove(name)
      const definition = registry.get('devices', name)
      if (definition) this.#add(name, definition)
    })
  }

  get hasBeacons(): boolean {
    return this.#claims.ibeacon.size > 0
  }

  names(): Iterable<string> {
    return this.#byName.keys()
  }

  named(name: string): PairedDevice | undefined {
    return this.#byName.get(name)
  }

  find(identity: Identity, value: string): PairedDevice | undefined {
    return this.#claims[identity].get(value)?.[0]
  }

  #add(name: string, definition: DeviceDefinition): void {
    const key = definition.key === undefined ? undefined : Buffer.from(definition.key, 'hex')
    const device = { name, definition, key, pacer: new ReadingPacer(definition.report), copies: new LateCopies() }
    this.#byName.set(name, device)
    this.#editClaims(device, (claims) => [device, ...claims])
  }

  #remove(name: string): void {
    const device = this.#byName.get(name)
    if (!device) return
    this.#byName.delete(name)
    this.#editClaims(device, (claims) => claims.filter((other) => other !== device))
  }

  #editClaims({ definition }: PairedDevice, edit: (claims: PairedDevice[]) => PairedDevice[]): void {
    for (const identity of IDENTITIES) {
      const value = definition[identity]
      if (value === undefined) continue
      const claims = edit(this.#claims[identity].get(value) ?? [])
      if (claims.length > 0) this.#claims[identity].set(value, claims)
      else this.#claims[identity].delete(value)
    }
  }
}
