import type { Happening } from './history.ts'
import type { Alarm, Stay, Walk } from './walk.ts'

type Delivered = Extract<Happening, { type: 'deliver' }>

/**
 * Judges a walk against G7, and against an oracle that floods every alarm to the handset's gateway and keeps those of
 * the room that the walker is in by then. Only an alarm that races with a move may go either way.
 */
export function checkWalk({ site, stays, alarms, transitMs, newsMs }: Walk): { faults: string[]; owed: number } {
  const delivered = site.history.filter((each): each is Delivered => each.type === 'deliver')
  const told = delivered.filter(({ topic }) => topic === '$me/location')
  const faults = orderFaults(delivered, alarms)
  const connects = site.history.filter((each) => each.type === 'connect' && each.client === 'handset')
  // A session that roams before its new room has been fetched no longer knows just when it came in.
  const isFetchedEarly = ({ room, atMs }: Alarm): boolean =>
    stays.some(
      (stay) =>
        stay.room === room &&
        stay.fromMs > atMs &&
        connects.some((each) => Math.abs(each.atMs - stay.fromMs) < newsMs + 4 * transitMs),
    )
  let owed = 0
  for (const alarm of alarms) {
    const copies = delivered.filter(({ payload }) => payload === alarm.name).length
    const possible = roomsBetween(stays, alarm.atMs - newsMs, alarm.atMs + transitMs)
    const lastTold = told.findLast(({ atMs }) => atMs < alarm.atMs)
    const ahead = roomsBetween(stays, alarm.atMs, alarm.atMs + transitMs)
    // Once the handset has been told, there is no more waiting for the news.
    const rooms = lastTold && placeIn(lastTold) === ahead[0] ? ahead : possible
    const isOwed = rooms.every((room) => room === alarm.room)
    if (isOwed) owed++
    if (copies > 1) faults.push(`${alarm.name} came twice`)
    if (copies === 0 && isOwed) faults.push(`blackout: ${alarm.name} in ${alarm.room} never came`)
    if (copies > 0 && !rooms.includes(alarm.room) && !isFetchedEarly(alarm))
      faults.push(`stray: ${alarm.name} came from ${alarm.room}`)
  }
  return { faults, owed }
}

/** Each alarm must come while its room is the one that the handset was last told. */
function orderFaults(delivered: readonly Delivered[], alarms: readonly Alarm[]): string[] {
  const roomOf = new Map(alarms.map(({ name, room }) => [name, room]))
  let here: string | undefined
  return delivered.flatMap((message) => {
    if (message.topic === '$me/location') here = placeIn(message)
    const room = roomOf.get(message.payload)
    return here && room && room !== here ? `disorder: ${message.payload} came from ${room} while in ${here}` : []
  })
}

function roomsBetween(stays: readonly Stay[], fromMs: number, toMs: number): string[] {
  const overlaps = (stay: Stay, index: number): boolean =>
    stay.fromMs <= toMs && (stays[index + 1]?.fromMs ?? Number.POSITIVE_INFINITY) > fromMs
  return stays.filter(overlaps).map(({ room }) => room)
}

function placeIn({ payload }: Delivered): string {
  return JSON.parse(payload).place
}
