import { z } from 'zod'
import type { Clock } from '../../base/clock.ts'
import type { UplinkPolicy } from '../../overlay/links/link.ts'
import type { Network } from '../../overlay/links/network.ts'
import type { Peer } from '../../overlay/links/peer.ts'
import type { Mesh } from '../../overlay/mesh/mesh.ts'
import type { Registry } from '../../site/registry/registry.ts'
import { topicFilter } from '../../site/setting-schemas.ts'
import { type ActiveRule, isActive, mayRunCode } from './definition.ts'

const SYNC_POLL_MS = 500
const MAX_SHARED = 500

const sharedRule = z.object({
  client: z.object({ id: z.string(), user: z.string() }),
  name: z.string(),
  definition: z.record(z.string(), z.unknown()),
  active: z.object({ id: z.string(), submission: z.int(), since: z.record(z.string(), z.number()) }),
  within: z.array(z.array(topicFilter)),
})
/** The ids of all that the child is to have, and those of them that this link has not carried yet. */
const update = z.object({ ids: z.array(z.string()).max(MAX_SHARED), changed: z.array(sharedRule).max(MAX_SHARED) })

export interface UplinkParts {
  name: string
  clock: Clock
  network: Network
  mesh: Mesh
  registry: Registry
  policy: UplinkPolicy
  /** This gateway's `overlay.export`. */
  exported: readonly string[] | undefined
}

/**
 * Gives each child the active subscriptions of the users that are shared with it, and keeps the parent's in the
 * registry, from where they reach this site's members and children. Code never goes up.
 */
export class ActiveUplinks {
  /** For each link that has had an update: what was last sent of each subscription. */
  private readonly sent = new Map<Peer, Map<string, string>>()
  /** Children that hold some, and so must be told even of none. */
  private readonly asking = new Set<Peer>()
  private reviewDue = false

  constructor(private readonly parts: UplinkParts) {
    const { network, registry } = parts
    network.on('active', ({ json }, peer) => {
      if (peer.kind === 'parent') this.inherit(update.parse(JSON.parse(json)))
      else if (peer.kind === 'child' && !this.sent.has(peer)) {
        this.asking.add(peer)
        this.reviewSoon()
      }
    })
    network.watchers.push({
      up: (peer) => {
        if (peer.kind === 'parent' && this.inherited().length > 0) peer.send({ type: 'active', json: '' })
        if (peer.kind === 'child') this.reviewSoon()
      },
      down: (peer) => {
        this.sent.delete(peer)
        this.asking.delete(peer)
      },
    })
    registry.onChange(({ kind }) => ['clientRules', 'users', 'uplinks'].includes(kind) && this.reviewSoon())
    // `overlay.export` may have changed, and the parent may be out of reach for days.
    for (const [key, rule] of this.inherited()) this.keep(key, rule, rule.inherited?.within ?? [])
  }

  private all(): [key: string, rule: ActiveRule][] {
    return [...this.parts.registry.all('clientRules')].filter((each): each is [string, ActiveRule] => isActive(each[1]))
  }

  private inherited(): [key: string, rule: ActiveRule][] {
    return this.all().filter(([, { inherited }]) => inherited?.by === this.parts.name)
  }

  private inherit({ ids, changed }: z.output<typeof update>): void {
    const { registry, name } = this.parts
    for (const [key, { active }] of this.inherited()) if (!ids.includes(active.id)) registry.remove('clientRules', key)
    for (const { within, ...rule } of changed)
      this.keep(JSON.stringify([rule.active.id]), { ...rule, gateway: name }, within)
  }

  private keep(key: string, rule: ActiveRule, within: string[][]): void {
    const { registry, name, exported } = this.parts
    const inherited = { by: name, within, ...(exported && { export: [...exported] }) }
    const kept: ActiveRule = { ...rule, inherited }
    registry.set('clientRules', key, kept)
  }

  private reviewSoon(delayMs = 0): void {
    const { clock, mesh, network } = this.parts
    if (this.reviewDue || this.sent.size + this.asking.size + this.all().length === 0) return
    this.reviewDue = true
    clock.after(delayMs, () => {
      this.reviewDue = false
      // A member that has yet to hear from the others would have the child drop what still exists.
      if (!mesh.settled || mesh.syncing) this.reviewSoon(SYNC_POLL_MS)
      else for (const peer of network.upPeers()) if (peer.kind === 'child') this.share(peer)
    })
  }

  private share(child: Peer): void {
    const { registry, policy } = this.parts
    const comesUp = registry.get('uplinks', child.name)?.topics
    const rules = this.all()
      .map(([, rule]) => rule)
      .filter((rule) => mayRunCode(registry, rule) && policy.carriesSessionsOf(child, rule.client.user))
      .slice(0, MAX_SHARED)
      .map(({ client, name, definition, active, inherited }) => {
        const within = [...(inherited?.within ?? []), inherited?.export, comesUp].filter((each) => each !== undefined)
        return { client, name, definition, active, within }
      })
    const texts = new Map(rules.map((rule) => [rule.active.id, JSON.stringify(rule)]))
    const before = this.sent.get(child)
    const changed = rules.filter(({ active: { id } }) => before?.get(id) !== texts.get(id))
    const isAsked = this.asking.delete(child) && !before
    if (changed.length === 0 && texts.size === (before?.size ?? 0) && !isAsked) return
    this.sent.set(child, texts)
    child.send({ type: 'active', json: JSON.stringify({ ids: [...texts.keys()], changed }) })
  }
}
