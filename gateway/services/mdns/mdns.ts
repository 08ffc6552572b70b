import type { Answer } from 'dns-packet'
import type { Core } from '../../broker/core.ts'
import { labelOf } from '../../config/host-name.ts'
import type { Config } from '../../config/load-config.ts'
import { type Address, isWildcard } from '../../site/gateways/membership.ts'
import type { Switchboard } from '../../transport/switchboard.ts'
import { localNetworks } from './local-networks.ts'
import { memberIn, type Offer, recordsOf } from './records.ts'
import { Responder } from './responder.ts'

const REVIEW_MS = 2000
/** While a known member is unlinked, or none is known, it is looked for more often. */
const REVIEWS_BETWEEN_QUERIES = { searching: 5, complete: 150 }

/** Announces the gateway on each network that it listens on, as those come and go, and dials the members that it hears. */
export class Mdns {
  private readonly responders = new Map<string, Responder>()
  private readonly listeners: (Offer & Address)[] = []
  private readonly timer = setInterval(() => this.review(), REVIEW_MS)
  private reviews = 0

  constructor(
    private readonly config: Config,
    private readonly core: Core,
    private readonly switchboard: Switchboard | undefined,
  ) {
    if (switchboard?.address && switchboard.secret.id)
      this.listeners.push({ protocol: 'overlay', ...switchboard.address })
    this.review()
  }

  /** Adds the MQTT listeners, once they are open. `urls` are in the configuration's order, with the ports taken. */
  offer(urls: readonly string[]): void {
    for (const [index, listener] of this.config.mqtt.listen.entries())
      this.listeners.push({ ...listener, port: Number(urls[index]?.split(':').pop()) })
    for (const [address, responder] of this.responders) responder.announce(this.recordsAt(address))
    this.review()
  }

  async stop(): Promise<void> {
    clearInterval(this.timer)
    await Promise.all([...this.responders.values()].map((responder) => responder.close()))
  }

  private review(): void {
    const networks = localNetworks()
    for (const [address, responder] of this.responders) {
      if (networks.some((network) => network.address === address)) continue
      this.responders.delete(address)
      responder.close()
    }
    const queryDue = ++this.reviews % REVIEWS_BETWEEN_QUERIES[this.hasAllMembers() ? 'complete' : 'searching'] === 0
    for (const { address, prefixBits } of networks) {
      if (this.offersAt(address).length === 0) continue
      const known = this.responders.get(address)
      const responder =
        known ??
        new Responder({
          address,
          prefixBits,
          onResponse: (records, from) => this.heard(records, from),
          onProblem: ({ message }) => this.core.warnings.warn('mdns', `mDNS fails on ${address}: ${message}`),
        })
      this.responders.set(address, responder)
      if (!known) responder.announce(this.recordsAt(address))
      if (this.switchboard?.secret.id && (queryDue || !known)) responder.askForMembers()
    }
  }

  private offersAt(address: string): Offer[] {
    return this.listeners.filter(({ host }) => host === address || isWildcard(host))
  }

  private recordsAt(address: string): Answer[] {
    const { name, dns } = this.config
    return recordsOf({ name, shared: dns.shared, offers: this.offersAt(address) }, address)
  }

  private members(): string[] {
    return [...this.core.registry.all('gateways').keys()].filter((name) => name !== this.core.name)
  }

  private hasAllMembers(): boolean {
    const members = this.members()
    return members.length > 0 && members.every((name) => this.switchboard?.linkTo({ kind: 'mesh', name }))
  }

  /** The sender's address is dialled, never one that the records name. */
  private heard(records: Answer[], host: string): void {
    const found = memberIn(records, this.config.dns.shared)
    if (!found) return
    const names = [this.core.name, ...this.members(), ...this.core.registry.all('removals').keys()]
    const name = names.find((each) => labelOf(each) === found.label) ?? found.label
    this.switchboard?.dialFound(name, { host, port: found.port })
  }
}
