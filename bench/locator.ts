import { ReplayClock } from '../gateway/cli/locate/replay-clock.ts'
import { Registry } from '../gateway/site/registry/registry.ts'
import type { SiteDefinition } from '../gateway/site/site-definition.ts'
import { Locator } from '../gateway/tracking/locator/locator.ts'
import { SiteModel } from '../gateway/tracking/locator/site-model.ts'

const BADGES = 500
const SECONDS = 60
const WARM_UP_S = 10
const ROOM_M = 5

/** The locator alone, for still badges that are heard once a second by the four nearest of a floor's radios. */
export function benchmarkLocator(): void {
  for (const [side, hasPlan] of [
    [3, false],
    [30, false],
    [3, true],
    [30, true],
  ] as const) {
    const registry = new Registry({ gateway: 'bench', clock: new ReplayClock(0), stored: [], save: () => {} })
    registry.applySiteFile(floorOfRooms(side, hasPlan))
    const site = new SiteModel(registry)
    const locators = Array.from({ length: BADGES }, () => new Locator())
    let start = process.cpuUsage()
    for (let second = 0; second < WARM_UP_S + SECONDS; second++) {
      if (second === WARM_UP_S) start = process.cpuUsage()
      for (const [badge, locator] of locators.entries()) {
        const [column, row] = [badge % (side - 1), Math.floor(badge / side) % (side - 1)]
        for (const near of [0, 1, 2, 3]) {
          const room = `home.r${column + (near & 1)}-${row + (near >> 1)}`
          locator.sight(room, room, -66 - 5 * near + 8 * Math.random(), second * 1000)
        }
        locator.step(site, second * 1000 + 300)
      }
    }
    const { user, system } = process.cpuUsage(start)
    const each = ((user + system) / BADGES / SECONDS).toFixed(0)
    console.log(`${side ** 2} rooms, ${hasPlan ? 'with' : 'no'} coordinates: ${each} µs a badge-second`)
  }
}

function floorOfRooms(side: number, hasPlan: boolean): SiteDefinition {
  const site: SiteDefinition = { places: {}, receivers: {}, devices: {}, rules: {} }
  for (let index = 0; index < side ** 2; index++) {
    const [column, row] = [index % side, Math.floor(index / side)]
    const [x, y, place] = [column * ROOM_M, row * ROOM_M, `home.r${column}-${row}`]
    const [right, top] = [x + ROOM_M, y + ROOM_M]
    site.places[place] = hasPlan
      ? {
          outline: [
            [x, y],
            [right, y],
            [right, top],
            [x, top],
          ],
        }
      : {}
    site.receivers[place] = hasPlan ? { place, x: x + 2, y: y + 2 } : { place }
  }
  return site
}
