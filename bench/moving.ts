import type { LinkMessage } from '../gateway/overlay/links/messages.ts'
import type { PlaceDefinition } from '../gateway/places/place-tree.ts'
import type { SimulatedClient } from '../simulator/simulated-client.ts'
import { type Simulation, simulate } from '../simulator/simulation.ts'
import { printTable } from './table.ts'

// The setting of figure 6.9 in Zeidler's thesis on Rebeca.
const BRANCHES = 3
const LEAVES = 243
const GATEWAYS = 364
const PRODUCERS_A_LEAF = 10
const GRID_SIDE = 10
/** There and back, as a subscription and its answer take. */
const SLOW_LINK_MS = 600
const FAST_LINK_MS = 10

/** The longest that a message takes across the tree, with time to wait for a busy socket. */
const TRANSIT_MS = 850

const LOAD_SECONDS = 10
const WARM_UP_MOVES = 4

const nameOf = (index: number): string => `g${index}`
const isLeaf = (index: number): boolean => index >= GATEWAYS - LEAVES
const roomAt = (index: number): string => `r${index}`

/** One consumer walks through 100 rooms, at the edge of a tree of 364 gateways. Fails if it misses a message. */
export function benchmarkMoving(): void {
  console.log(`  ${GATEWAYS} simulated gateways, ${LEAVES * PRODUCERS_A_LEAF} messages a second for ${LOAD_SECONDS} s.`)
  console.log('  Flooding sends each message over each link once. Control is all else on links, heartbeats included.')
  const rows = [10_000, 1000].map((dwellMs) => {
    const { published, entries, control, delivered } = measure(dwellMs)
    const flooding = published * (GATEWAYS - 1)
    const figures = [delivered, entries, control, flooding].map(String)
    return [`${dwellMs / 1000} s`, ...figures, (flooding / (entries + control)).toFixed(0)]
  })
  printTable([['a move every', 'delivered', 'entries', 'control', 'flooding', 'times fewer'], ...rows])
}

function measure(dwellMs: number): { published: number; entries: number; control: number; delivered: number } {
  const counts = { entries: 0, control: 0 }
  const tap = (message: LinkMessage): undefined => {
    const entries = 'entries' in message ? message.entries.length : 0
    counts.entries += entries
    if (entries === 0) counts.control++
  }
  const site = plantTree(tap)
  const producers = Array.from({ length: LEAVES }, (_, leaf) =>
    site.client(`producer ${leaf}`).connect(nameOf(GATEWAYS - 1 - leaf), { cleanStart: true, expiryMs: 0 }),
  )
  const consumer = site.client('consumer').connect(nameOf(GATEWAYS - 1), { cleanStart: true, expiryMs: 0 })
  site.run(3000)
  for (const producer of producers) producer.publish('news/hello', '', 0)
  const stays = walk(site, consumer, dwellMs)
  consumer.subscribe('$near/room@myLoc/news/#', 0)
  site.run(WARM_UP_MOVES * dwellMs + 500)

  Object.assign(counts, { entries: 0, control: 0 })
  const published = produce(site, producers)
  const figures = { ...counts, published: published.length }
  site.run(5000)

  // A message that is on its way during a move is judged by the new room, as it would be under flooding.
  const received = new Set(consumer.received)
  const missed = published.filter(({ room, atMs }, index) => {
    const stay = stays.findLast(({ fromMs }) => fromMs < atMs)
    return stay?.room === room && atMs + TRANSIT_MS < stay.fromMs + dwellMs && !received.has(String(index))
  })
  if (missed.length > 0) throw new Error(`the consumer missed ${missed.length} messages`)
  return { ...figures, delivered: received.size }
}

function plantTree(tap: (message: LinkMessage) => undefined): Simulation {
  const children = Array.from({ length: GATEWAYS - 1 }, (_, index) => index + 1)
  const uplinks = Object.fromEntries(
    children.map((child) => [nameOf(child), nameOf(Math.floor((child - 1) / BRANCHES))]),
  )
  const delayBetween = (child: string): number => (isLeaf(Number(child.slice(1))) ? SLOW_LINK_MS : FAST_LINK_MS) / 2
  const places: Record<string, PlaceDefinition> = {}
  for (let room = 0; room < GRID_SIDE ** 2; room++) places[roomAt(room)] = { doors: neighboursOf(room).map(roomAt) }
  const settings = { site: { places, receivers: {}, devices: {}, rules: {} } }
  return simulate({ uplinks, delayBetween, settings, tap, waits: false }).run(5000)
}

/** The grid wraps round, so that every room has four neighbours. */
function neighboursOf(room: number): number[] {
  const [row, column] = [Math.floor(room / GRID_SIDE), room % GRID_SIDE]
  return [1, GRID_SIDE - 1].flatMap((shift) => [
    ((row + shift) % GRID_SIDE) * GRID_SIDE + column,
    row * GRID_SIDE + ((column + shift) % GRID_SIDE),
  ])
}

function walk(site: Simulation, consumer: SimulatedClient, dwellMs: number): { room: number; fromMs: number }[] {
  const stays: { room: number; fromMs: number }[] = []
  const enter = (room: number): void => {
    stays.push({ room, fromMs: site.timeline.nowMs })
    consumer.publish('$me/location', JSON.stringify({ place: roomAt(room) }), 0)
    site.timeline.after(dwellMs, () => enter(site.random.pick(neighboursOf(room))))
  }
  enter(0)
  return stays
}

function produce(site: Simulation, producers: readonly SimulatedClient[]): { room: number; atMs: number }[] {
  const published: { room: number; atMs: number }[] = []
  for (let turn = 0; turn < LOAD_SECONDS * PRODUCERS_A_LEAF; turn++) {
    for (const producer of producers) {
      const room = site.random.below(GRID_SIDE ** 2)
      producer.publish(`$at/${roomAt(room)}/news/hello`, String(published.length), 0)
      published.push({ room, atMs: site.timeline.nowMs })
      site.run(1000 / PRODUCERS_A_LEAF / producers.length)
    }
  }
  return published
}
