import { addressText } from '../base/socket-ends.ts'
import type { Journal } from '../log/journal.ts'
import { recordKind, type StoredRecords } from '../log/stored-records.ts'
import type { Address } from '../site/gateways/membership.ts'
import type { Registry } from '../site/registry/registry.ts'
import { Redial } from './redial.ts'

const DIALLING = recordKind<Remembered>('dialling')
const MAX_PAUSE_MS = 2000
/** Long enough for every configured address to be tried again: a newly learned member may be behind one of them. */
const NEWCOMER_WAIT_MS = MAX_PAUSE_MS + 500
/** How long a member that dials this gateway by a configured address is left to do so, before it is dialled. */
const CALLER_WAIT_MS = 60_000
const MAX_FOUND_DIALS = 64

interface Remembered {
  /** Who answered at each configured address. */
  names: [address: string, name: string][]
  /** The members that dial a configured address to get here, and where this gateway was listening then. */
  callers: [name: string, listen: string][]
}

interface MeshDiallingParts {
  name: string
  configured: readonly Address[]
  listen: Address | undefined
  registry: Registry
  journal: Journal
  records: StoredRecords
  isLinked(name: string): boolean
  dial(address: Address, configured: boolean, over: (linked: boolean) => void): void
}

/** Decides which members to dial, and where. A configured address is preferred to a learned one, at both ends. */
export class MeshDialling {
  private readonly names: Map<string, string>
  private readonly callers: Map<string, string>
  private readonly listen: string
  private readonly byAddress: Redial[]
  private readonly byName = new Map<string, Redial>()
  private readonly newcomerWaits = new Map<string, NodeJS.Timeout>()
  private readonly callerWaits = new Map<string, NodeJS.Timeout>()
  private readonly foundAddresses = new Set<string>()
  private stopped = false

  constructor(private readonly parts: MeshDiallingParts) {
    const remembered = parts.records.get(DIALLING, 'mesh')
    const configured = new Map(parts.configured.map((address) => [addressText(address), address]))
    this.listen = parts.listen ? addressText(parts.listen) : ''
    // Whether an address is still this gateway's own costs one dial to find out.
    this.names = new Map(remembered?.names.filter(([address, name]) => configured.has(address) && name !== parts.name))
    this.callers = new Map(remembered?.callers.filter(([, listen]) => listen === this.listen))
    this.byAddress = [...configured].map(
      ([text, address]) =>
        new Redial({
          maxPauseMs: MAX_PAUSE_MS,
          wanted: (): boolean => {
            const name = this.names.get(text)
            return name === undefined || this.lacks(name)
          },
          dial: (over): void => parts.dial(address, true, over),
        }),
    )
  }

  start(): void {
    const { registry } = this.parts
    for (const name of registry.all('gateways').keys()) this.add(name)
    for (const name of this.callers.keys()) this.wait(this.callerWaits, name, CALLER_WAIT_MS)
    registry.onChange(({ kind, name }) => {
      if (kind === 'gateways' && !this.byName.has(name)) {
        if (this.hasUnansweredAddress) this.wait(this.newcomerWaits, name, NEWCOMER_WAIT_MS)
        this.add(name)
      }
      if (kind === 'gateways' || kind === 'removals') this.poke()
    })
    this.poke()
  }

  answeredAt(address: Address, name: string): void {
    if (this.names.get(addressText(address)) === name) return
    this.names.set(addressText(address), name)
    this.save()
    // Later, so that the connection that brought the answer has its turn first.
    setImmediate(() => this.poke())
  }

  calledBy(name: string, configured: boolean): void {
    if (configured === this.callers.has(name)) return
    if (configured) this.callers.set(name, this.listen)
    else this.callers.delete(name)
    this.save()
  }

  /** Anybody on the network can claim to be a member, so it gets one dial, and nothing is remembered. */
  found(name: string, address: Address): void {
    const { foundAddresses } = this
    const text = addressText(address)
    if (this.stopped || !this.lacks(name) || foundAddresses.has(text) || foundAddresses.size >= MAX_FOUND_DIALS) return
    const release = (): unknown => setTimeout(() => foundAddresses.delete(text), MAX_PAUSE_MS).unref()
    foundAddresses.add(text)
    this.parts.dial(address, false, release)
  }

  lost(name: string): void {
    if (this.callers.has(name)) this.wait(this.callerWaits, name, CALLER_WAIT_MS)
    this.poke()
  }

  stop(): void {
    this.stopped = true
    for (const redial of [...this.byAddress, ...this.byName.values()]) redial.stop()
  }

  private get hasUnansweredAddress(): boolean {
    return this.names.size < this.byAddress.length
  }

  private poke(): void {
    if (!this.stopped) for (const redial of [...this.byAddress, ...this.byName.values()]) redial.poke()
  }

  private lacks(name: string): boolean {
    const { parts } = this
    return name !== parts.name && !parts.isLinked(name) && !parts.registry.get('removals', name)
  }

  private add(name: string): void {
    const address = (): Address | undefined => this.parts.registry.get('gateways', name)?.address
    const waiting = (): boolean =>
      (this.newcomerWaits.has(name) && this.hasUnansweredAddress) ||
      (this.callerWaits.has(name) && this.callers.has(name))
    const redial = new Redial({
      maxPauseMs: MAX_PAUSE_MS,
      wanted: () => !!address() && this.lacks(name) && !waiting() && ![...this.names.values()].includes(name),
      dial: (over) => this.parts.dial(address() as Address, false, over),
    })
    this.byName.set(name, redial)
  }

  private wait(waits: Map<string, NodeJS.Timeout>, name: string, delayMs: number): void {
    clearTimeout(waits.get(name))
    const over = (): void => {
      waits.delete(name)
      this.poke()
    }
    waits.set(name, setTimeout(over, delayMs).unref())
  }

  private save(): void {
    this.parts.journal.save(
      DIALLING,
      'mesh',
      (): Remembered => ({ names: [...this.names], callers: [...this.callers] }),
    )
  }
}
