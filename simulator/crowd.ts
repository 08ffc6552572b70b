import type { LinkMessage } from '../gateway/overlay/links/messages.ts'
import { Random } from './random.ts'
import { simulate } from './simulation.ts'

const METRES_A_DEGREE = 111_194.93
const WALKING_M_A_SECOND = 1.4
const LEAVING_FACTOR = 1.1

interface CrowdOptions {
  seed: number
  gateways: number
  people: number
  pairs: number
  /** Of the square that they walk in. */
  sideM: number
  distanceM: number
  seconds: number
}

interface CrowdOutcome {
  /** Each as `first second raised` or `first second cleared`, sorted by pair and then by time. */
  events: string[]
  /** The same, from a judge who sees every position. */
  expected: string[]
  /** Everything on links while the crowd walked. */
  linkMessages: number
  linkBytes: number
  /** The positions that were not tracked at the rule's own gateway. */
  remotePositions: number
}

interface Walker {
  name: string
  at: [number, number]
  goal: [number, number]
}

/** People walk from one random spot to the next, each giving a position a second to their tracker, under a `near` rule. */
export function playCrowd({
  seed,
  gateways,
  people,
  pairs: pairCount,
  sideM,
  distanceM,
  seconds,
}: CrowdOptions): CrowdOutcome {
  const random = new Random(seed)
  const spot = (): [number, number] => [random.between(0, sideM), random.between(0, sideM)]
  const walkers = Array.from(
    { length: people },
    (_, index): Walker => ({ name: `p${index}`, at: spot(), goal: spot() }),
  )
  const pairs = choosePairs(walkers, pairCount, random)
  const mesh = Array.from({ length: gateways }, (_, index) => `g${index}`)
  const rule = { near: pairs.map((pair) => pair.map(({ name }) => name)), distance: `${distanceM}m` }
  const devices = Object.fromEntries(walkers.map(({ name }) => [name, { irk: name }]))
  const counts = { linkMessages: 0, linkBytes: 0, remotePositions: 0 }
  const site = simulate({
    mesh,
    seed,
    linkDelayMs: 0.1,
    settings: { site: { places: {}, receivers: {}, devices, rules: { close: rule } } },
  }).run(5000)
  const ownerOf = (name: string): string => site.gateway('g0').core?.mesh.ownerOf(name) as string
  const desk = site.client('desk').connect(ownerOf('rule close')).subscribe('waypost/event/close', 2)

  const expected: string[] = []
  const raised = new Set<Walker[]>()
  const pairsOf = new Map(walkers.map((walker) => [walker, pairs.filter((pair) => pair.includes(walker))]))
  const placed = new Set<Walker>()
  for (let second = 0; second <= seconds; second++) {
    // The first round only puts everybody somewhere.
    if (second === 1) {
      site.tap = (_: LinkMessage, __: string, ___: string, bytes: number): undefined => {
        counts.linkMessages++
        counts.linkBytes += bytes
      }
    }
    for (const walker of walkers) {
      if (step(walker)) walker.goal = spot()
      placed.add(walker)
      const { core, clock } = site.gateway(ownerOf(walker.name))
      const fix = { lat: walker.at[1] / METRES_A_DEGREE, lon: walker.at[0] / METRES_A_DEGREE }
      core?.tracker.observe([{ device: walker.name, atMs: clock?.monotonicMs() ?? 0, fix }])
      if (second > 0 && ownerOf(walker.name) !== ownerOf('rule close')) counts.remotePositions++
      for (const pair of pairsOf.get(walker) ?? []) {
        const [a, b] = pair as [Walker, Walker]
        const isNear =
          Math.hypot(a.at[0] - b.at[0], a.at[1] - b.at[1]) <= distanceM * (raised.has(pair) ? LEAVING_FACTOR : 1)
        if (!placed.has(a) || !placed.has(b) || isNear === raised.has(pair)) continue
        if (!raised.delete(pair)) raised.add(pair)
        expected.push(`${a.name} ${b.name} ${isNear ? 'raised' : 'cleared'}`)
      }
      site.run(1000 / people)
    }
  }
  const figures = { ...counts }
  site.run(3000)
  const events = desk.received
    .map((payload) => JSON.parse(payload))
    .map(({ key, state }) => `${key.join(' ')} ${state}`)
  return { ...figures, events: byPair(events), expected: byPair(expected) }
}

function choosePairs(walkers: readonly Walker[], count: number, random: Random): Walker[][] {
  const pairs = new Map<string, Walker[]>()
  while (pairs.size < count) {
    const [a, b] = [random.pick(walkers), random.pick(walkers)]
    if (a.name < b.name) pairs.set(`${a.name} ${b.name}`, [a, b])
  }
  return [...pairs.values()]
}

/** Returns whether the goal is reached. */
function step(walker: Walker): boolean {
  const [dx, dy] = [walker.goal[0] - walker.at[0], walker.goal[1] - walker.at[1]]
  const share = Math.min(1, WALKING_M_A_SECOND / Math.hypot(dx, dy))
  walker.at = [walker.at[0] + dx * share, walker.at[1] + dy * share]
  return share === 1
}

function byPair(events: readonly string[]): string[] {
  const pairOf = (event: string): string => event.slice(0, event.lastIndexOf(' '))
  return events.toSorted((a, b) => pairOf(a).localeCompare(pairOf(b)))
}
