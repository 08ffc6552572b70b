import { isMeasured } from '../devices/decoding/sighting-payload.ts'
import type { Observation } from '../devices/observation.ts'
import { SPREAD_MS } from '../devices/observation-relay.ts'

/** A device that has just appeared is put where it is first heard, so its best sighting goes ahead of the copies. */
export function strongestFirst(
  observations: readonly Observation[],
  isNew: (device: string) => boolean,
): readonly Observation[] {
  const best = new Map<string, { firstAtMs: number; rssi: number; observation: Observation }>()
  for (const observation of observations) {
    const { device, atMs, heard } = observation
    if (!heard || !isMeasured(heard.rssi) || !isNew(device)) continue
    const { firstAtMs = atMs, rssi = Number.NEGATIVE_INFINITY } = best.get(device) ?? {}
    if (atMs <= firstAtMs + SPREAD_MS && heard.rssi > rssi)
      best.set(device, { firstAtMs, rssi: heard.rssi, observation })
  }
  if (best.size === 0) return observations
  const ahead = new Set([...best.values()].map(({ observation }) => observation))
  return [...ahead, ...observations.filter((observation) => !ahead.has(observation))]
}
