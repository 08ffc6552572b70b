import { replay } from '../../gateway/cli/locate/replay.ts'
import { SurveyTally } from '../../gateway/tracking/locator/survey-tally.ts'
import { replayPresses } from './replayed-presses.ts'

const ROOM_M = 5

/**
 * Floors of 5 m rooms named `f0.r2-1`, with a receiver in each. Its radio physics differs from the locator's on
 * purpose: a steeper path loss, shadowing, Rayleigh fading, lost packets, and each receiver's own gain.
 */
export function syntheticSite(options = {}) {
  const { columns = 3, rows = 2, floors = 1, plan = true, seed = 1, gainsDb = {} } = options
  const { gainSpreadDb = 2, wallDb = 4, dbADecade = 24 } = options
  let state = seed * 7919
  const random = () => {
    state = (state * 48271) % 2147483647
    return state / 2147483647
  }
  const site = { places: {}, receivers: {}, devices: {}, rules: {} }
  const radios = []
  const roomAt = ({ x, y, floor = 0 }) => `f${floor}.r${Math.floor(x / ROOM_M)}-${Math.floor(y / ROOM_M)}`
  for (let floor = 0; floor < floors; floor++) {
    site.places[`f${floor}`] = { kind: 'floor' }
    for (let index = 0; index < columns * rows; index++) {
      const [left, bottom] = [(index % columns) * ROOM_M, Math.floor(index / columns) * ROOM_M]
      const [right, top] = [left + ROOM_M, bottom + ROOM_M]
      const at = { x: left + 1.5 + 2 * random(), y: bottom + 1.5 + 2 * random() }
      const place = roomAt({ ...at, floor })
      site.places[place] = plan
        ? {
            outline: [
              [left, bottom],
              [right, bottom],
              [right, top],
              [left, top],
            ],
          }
        : {}
      site.receivers[place] = plan ? { place, ...at } : { place }
      const gainDb = gainSpreadDb * (2 * random() - 1) + (gainsDb[place] ?? 0)
      radios.push({ receiver: place, ...at, floor, gainDb, phases: [7 * random(), 7 * random()] })
    }
  }

  function hear({ x, y, floor = 0 }, badgeDb = 0) {
    return radios.flatMap((radio) => {
      const apart = (a, b) => Math.abs(Math.floor(a / ROOM_M) - Math.floor(b / ROOM_M))
      const storeys = Math.abs(floor - radio.floor)
      const lossDb = dbADecade * Math.log10(Math.hypot(x - radio.x, y - radio.y, 1 + 2 * storeys))
      const wallsDb = wallDb * (apart(x, radio.x) + apart(y, radio.y)) + 12 * storeys
      const shadowDb = 3 * (Math.sin(0.9 * x + radio.phases[0]) + Math.sin(0.7 * y + radio.phases[1]))
      const fadingDb = 10 * Math.log10(-Math.log(random()))
      const rssi = Math.round(-56 + badgeDb + radio.gainDb - lossDb - wallsDb + shadowDb + fadingDb)
      return rssi < -95 || random() < 0.15 ? [] : [{ receiver: radio.receiver, rssi }]
    })
  }

  /** Four spots in each room, with or without their coordinates. */
  function survey() {
    return radios.flatMap(({ receiver: place, floor, ...radio }) => {
      const middle = (metres) => (Math.floor(metres / ROOM_M) + 0.5) * ROOM_M
      const spots = [-1.3, 1.3].flatMap((dx) =>
        [-1.3, 1.3].map((dy) => ({ x: middle(radio.x) + dx, y: middle(radio.y) + dy })),
      )
      return (plan ? spots.map((spot) => [spot]) : [spots]).map((visited) => {
        const tally = new SurveyTally()
        for (let i = 0; i < 40; i++) {
          for (const { receiver, rssi } of hear({ ...visited[i % visited.length], floor })) tally.add(receiver, rssi)
        }
        return { place, ...(plan && visited[0]), wallMs: 0, levels: tally.levels() }
      })
    })
  }

  /** Walks at 1 m/s through `stops`, staying `stayS` at each. Gives the position at each second, and the sightings. */
  function record(stops, { stayS = 30, everyS = 1, badgeDb = 0, keep = () => true } = {}) {
    const path = stops.flatMap((stop, index) => {
      const from = stops[index - 1] ?? stop
      const steps = Math.ceil(Math.hypot(stop.x - from.x, stop.y - from.y))
      const between = (step, axis) => from[axis] + ((stop[axis] - from[axis]) * step) / steps
      const way = Array.from({ length: steps }, (_, step) => ({
        ...stop,
        x: between(step, 'x'),
        y: between(step, 'y'),
      }))
      return [...way, ...Array(stayS).fill(stop)]
    })
    const sightings = path.flatMap((at, second) => {
      const heard = second % everyS === 0 ? hear(at, badgeDb).filter(({ receiver }) => keep(receiver, second)) : []
      return heard.map((sighting) => ({ ...sighting, device: 'badge', wallMs: second * 1000 + 500 }))
    })
    return { path, sightings }
  }

  /** Gives the truth and the answer for each second. */
  function walk(stops, { points = [], ...options } = {}) {
    const { path, sightings } = record(stops, options)
    return [...replay(site, points, sightings)].map((said) => {
      const truth = path[Date.parse(said.time) / 1000 - 1]
      return { said, room: roomAt(truth), errorM: Math.hypot(said.x - truth.x, said.y - truth.y) }
    })
  }

  /** Gives the truth and the answers for each press. `options` are those of `record` and of `replayPresses`. */
  function press(stops, { points = [], ...options }) {
    const { path, sightings } = record(stops, options)
    const rooms = path.map(roomAt)
    return replayPresses(site, points, sightings, options).map((answers) => {
      const second = Math.floor(answers.atMs / 1000)
      const room = rooms[second]
      return { ...answers, room, hasJustEntered: rooms[Math.max(0, second - 3)] !== room }
    })
  }

  /** The middles of the rooms, row by row and back. */
  function tour(floor = 0) {
    return Array.from({ length: columns * rows }, (_, index) => {
      const row = Math.floor(index / columns)
      const column = row % 2 ? columns - 1 - (index % columns) : index % columns
      return { x: (column + 0.25 + random() / 2) * ROOM_M, y: (row + 0.25 + random() / 2) * ROOM_M, floor }
    })
  }

  return { site, radios, hear, survey, record, walk, press, tour }
}

export const share = (seconds, holds) => seconds.filter(holds).length / seconds.length
export const rightRoom = (seconds) => share(seconds, ({ said, room }) => said.place === room)
export const moves = (seconds) =>
  seconds.filter(({ said }, i) => i > 0 && said.place !== seconds[i - 1].said.place).length
export const medianErrorM = (seconds) => seconds.map(({ errorM }) => errorM).sort((a, b) => a - b)[seconds.length >> 1]
