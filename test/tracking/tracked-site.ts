import { highestRanking } from '../../gateway/overlay/mesh/rendezvous.ts'
import { simulate } from '../../simulator/simulation.ts'

export const BADGE = 'c4:7c:8d:6a:10:07'
export const SENSOR = 'a4:c1:38:00:00:01'

/** A mesh with a gateway in each room, named alike. `places` and `devices` add to the site. */
export function trackedSite({ mesh = ['a', 'b', 'c'], places = {}, devices = {}, ...layout } = {}) {
  const each = (value) => Object.fromEntries(mesh.map((name) => [name, value(name)]))
  const definition = {
    places: { ...each(() => ({})), garden: {}, ...places },
    receivers: each((place) => ({ place })),
    devices: { badge: { address: BADGE, carriedBy: 'handset' }, door: { address: SENSOR, place: 'a' }, ...devices },
    rules: {},
  }
  const site = simulate({ mesh, settings: { site: definition }, ...layout }).run(3000)
  const live = () => mesh.filter((name) => site.gateway(name).core)
  return {
    site,
    /** From the object's first owner down. */
    ranking(object) {
      const ranked = []
      const rest = () => mesh.filter((name) => !ranked.includes(name))
      while (rest().length > 0) ranked.push(highestRanking(rest(), object))
      return ranked
    },
    /** The badge advertises once a second, and every radio hears it. */
    stay(room, seconds, heardBy = mesh) {
      const signals = Object.fromEntries(heardBy.map((name) => [name, name === room ? -50 : -80]))
      for (let second = 0; second < seconds; second++) site.advertise(BADGE, signals).run(1000)
    },
    /** Where each live gateway believes it to be. */
    beliefs: (object) => live().map((name) => site.gateway(name).core.tracker.locate(object)?.place),
    /** Gives a function for the bodies so far. */
    listen(at, filter) {
      const client = site.client(`${filter} at ${at}`).connect(at).subscribe(filter)
      return () => client.received.map((payload) => payload && JSON.parse(payload))
    },
  }
}

export const placesIn = (bodies) => bodies().map(({ place }) => place)
