import { playCrowd } from '../simulator/crowd.ts'
import { printTable } from './table.ts'

/** The size of the study in Boyer and Griswold's Fulcrum. */
const crowd = { seed: 1, people: 643, pairs: 2165, gateways: 4, distanceM: 10, seconds: 300 }

/** Fails unless the events are those of a judge who sees every position. */
export function benchmarkProximity(): void {
  console.log(
    `  ${crowd.people} walkers, ${crowd.pairs} watched pairs, ${crowd.gateways} simulated gateways, ${crowd.seconds} s.`,
  )
  const rows = [2000, 1000, 300].map((sideM) => {
    const { events, expected, linkMessages, linkBytes, remotePositions } = playCrowd({ ...crowd, sideM })
    if (events.join() !== expected.join())
      throw new Error(`${events.length} events differ from the ${expected.length} expected`)
    const figures = [events.length, linkMessages, Math.round(linkBytes / 1000), remotePositions].map(String)
    return [`${sideM} m`, ...figures, (remotePositions / linkMessages).toFixed(1)]
  })
  printTable([['side of the square', 'events', 'link messages', 'kB', 'every position', 'times fewer'], ...rows])
}
