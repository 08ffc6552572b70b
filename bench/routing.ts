import { type RoutingStrategy, routingStrategies } from '../gateway/overlay/links/link.ts'
import type { LinkMessage } from '../gateway/overlay/links/messages.ts'
import { simulate } from '../simulator/simulation.ts'
import { CareHomeLoad } from './care-home-load.ts'
import { printTable } from './table.ts'

const gatewayCounts = [3, 10, 30]
const loadSeconds = 10
/** Long enough for the tables to be compacted, and for the last entries to be acknowledged. */
const settleMs = 5000

/** Runs one load under each strategy in the simulator. Fails if a strategy changes what the clients receive. */
export function benchmarkRouting(): void {
  console.log(`  A simulated mesh, ${loadSeconds} s of load. Filters: the mean of a gateway's tables together.`)
  console.log('  Entries and kB: on all links, before framing and TLS. Heartbeats are batches without entries.')
  console.log('  Copies are of session records, which go to every member whatever the strategy.')
  for (const gateways of gatewayCounts) {
    const rounds = routingStrategies.map((strategy) => ({ strategy, ...measure(gateways, strategy) }))
    const { subscriptions, published, delivered } = rounds[0] as Round
    console.log(
      `\n  ${gateways} gateways: ${subscriptions} subscriptions, ${published} messages, ${delivered} deliveries`,
    )
    printTable([
      [
        'strategy',
        'filters',
        'filter kB',
        'entries',
        'entry kB',
        'heartbeats',
        'heartbeat kB',
        'ack kB',
        'copy kB',
        'other kB',
      ],
      ...rounds.map(({ strategy, filters, filterBytes, entries, heartbeats, bytes }) => [
        strategy,
        filters.toFixed(0),
        kilobytes(filterBytes),
        String(entries),
        kilobytes(bytes.entries),
        String(heartbeats),
        ...[bytes.heartbeats, bytes.acks, bytes.copies, bytes.other].map(kilobytes),
      ]),
    ])
    const odd = rounds.find((round) => round.delivered !== delivered)
    if (odd) throw new Error(`${odd.strategy} delivered ${odd.delivered} messages, and flooding ${delivered}`)
  }
}

type Purpose = 'entries' | 'heartbeats' | 'acks' | 'copies' | 'other'

interface Round {
  subscriptions: number
  published: number
  delivered: number
  filters: number
  /** What it took to install the tables, before the load. */
  filterBytes: number
  entries: number
  heartbeats: number
  bytes: Record<Purpose, number>
}

function measure(gatewayCount: number, strategy: RoutingStrategy): Round {
  const bytes = { entries: 0, heartbeats: 0, acks: 0, copies: 0, other: 0 }
  const counts = { filterBytes: 0, entries: 0, heartbeats: 0 }
  let loaded = false
  const tap = (message: LinkMessage, _from: string, _to: string, size: number): undefined => {
    if (message.type === 'want') counts.filterBytes += size
    if (!loaded) return
    const purpose = purposeOf(message)
    bytes[purpose] += size
    if (purpose === 'heartbeats') counts.heartbeats++
    if ('entries' in message && message.type !== 'second-copy') counts.entries += message.entries.length
  }
  const load = new CareHomeLoad(gatewayCount)
  const site = simulate({ mesh: load.gateways, settings: { strategy, site: load.site }, tap, waits: false })
  const subscriptions = load.connect(site)
  site.run(settleMs)

  loaded = true
  const published = load.publish(site, loadSeconds)
  site.run(settleMs)
  const links = [...site.gateways.values()].flatMap(({ core }) => core?.overlay.linkFigures() ?? [])
  const filters = links.reduce((sum, link) => sum + link.filters, 0) / gatewayCount
  const delivered = site.history.filter(({ type }) => type === 'deliver').length
  return { ...counts, bytes, subscriptions, published, delivered, filters }
}

function purposeOf(message: LinkMessage): Purpose {
  if ('entries' in message && message.entries.length > 0) return 'entries'
  if (message.type === 'batch') return 'heartbeats'
  if (message.type === 'copy' || message.type === 'copy-progress') return 'copies'
  return message.type === 'ack' ? 'acks' : 'other'
}

function kilobytes(bytes: number): string {
  return (bytes / 1000).toFixed(1)
}
