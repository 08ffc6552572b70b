import type { PlaceDefinition } from '../gateway/places/place-tree.ts'
import { Random } from './random.ts'
import type { SimulatedClient } from './simulated-client.ts'
import { type Simulation, simulate } from './simulation.ts'

const MESH = ['hall', 'lounge', 'stairs']
const GATEWAYS = [...MESH, 'van']
const ROOMS = 12
const STAYS = 8

export interface Stay {
  room: string
  fromMs: number
}

export interface Alarm {
  name: string
  room: string
  atMs: number
}

/** What an observer saw of one walk. */
export interface Walk {
  site: Simulation
  stays: Stay[]
  alarms: Alarm[]
  /** The longest that a message takes to the handset's gateway, and that news of a move does. */
  transitMs: number
  newsMs: number
}

const roomAt = (index: number): string => `r${(index + ROOMS) % ROOMS}`

/**
 * A handset follows a walk round a ring of rooms, with jumps, while it roams and alarms enter everywhere. In half of the
 * seeds it reports the walk itself. In the others it follows somebody else, and is often away.
 */
export function playWalk(seed: number, prepare?: (site: Simulation) => void): Walk {
  const random = new Random(seed)
  const [meshMs, uplinkMs] = [random.pick([1, 10, 50]), random.pick([5, 100, 300])]
  const places: Record<string, PlaceDefinition> = {}
  for (let room = 0; room < ROOMS; room++) places[roomAt(room)] = { doors: [roomAt(room + 1)] }
  const site = simulate({
    mesh: MESH,
    uplinks: { van: 'lounge' },
    delayBetween: (name) => (name === 'van' ? uplinkMs : meshMs) * random.between(0.5, 1),
    settings: { site: { places, receivers: {}, devices: {}, rules: {} } },
    seed,
  })
  prepare?.(site)
  site.run(2000)
  for (const gateway of GATEWAYS) site.publish(gateway, 'alarm/test', '')

  const ownWalk = random.chance(0.5)
  const handset = site.client('handset').connect(random.pick(MESH))
  const walker = ownWalk ? handset : site.client('walker').connect(random.pick(MESH))
  const walk: Walk = { site, stays: [], alarms: [], transitMs: uplinkMs + meshMs + 15, newsMs: 3 * meshMs + 120 }
  enter(walk, walker, 0)
  site.run(2000)
  if (ownWalk) handset.subscribe('$me/location')
  handset.subscribe(`$near/room@${ownWalk ? 'myLoc' : 'myLoc(walker)'}/alarm/#`, 2)
  site.run(2000).waits = false

  for (let room = 0, stay = 0; stay < STAYS; stay++) {
    const next = room + (random.chance(0.3) ? random.below(ROOMS) : random.pick([-1, 1]))
    const stayMs = 2 * walk.transitMs + random.between(800, 3000)
    const roam = (): unknown => (ownWalk || random.chance(0.5) ? handset.connect(random.pick(MESH)) : handset.drop())
    // A handset that reports its own moves has to be connected for the next one.
    if (random.chance(0.5)) site.timeline.after(random.between(0, ownWalk ? 200 : stayMs), roam)
    raiseAlarms(walk, random, [room, room, next, room + 1, room - 1], stayMs)
    room = next % ROOMS
    enter(walk, walker, room)
  }
  site.run(2000)
  handset.connect(random.pick(MESH))
  site.settle()
  return walk
}

function enter({ site, stays }: Walk, walker: SimulatedClient, index: number): void {
  const room = roomAt(index)
  if (stays.at(-1)?.room !== room) stays.push({ room, fromMs: site.timeline.nowMs })
  walker.publish('$me/location', JSON.stringify({ place: room }))
}

function raiseAlarms({ site, alarms, stays }: Walk, random: Random, near: number[], forMs: number): void {
  const endMs = site.timeline.nowMs + forMs
  while (site.timeline.nowMs < endMs) {
    const left = stays.at(-2)?.room
    const room = left && random.chance(0.2) ? left : roomAt(random.pick(near))
    const name = `alarm ${alarms.length}`
    alarms.push({ name, room, atMs: site.timeline.nowMs })
    site.publish(random.pick(GATEWAYS), `$at/${room}/alarm/call`, name, 2).run(random.between(5, 120))
  }
}
