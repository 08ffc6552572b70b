import type { RawQuantities } from './reading.ts'

/** `temperature`, `temperature2` and so on, by socket. `skipped` sockets come before the first of these. */
export function probeTemperatures(temperatures: (number | undefined)[], skipped = 0): RawQuantities {
  return Object.fromEntries(
    temperatures.map((value, index) => [`temperature${skipped + index === 0 ? '' : skipped + index + 1}`, value]),
  )
}
