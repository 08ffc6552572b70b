import { simulate } from '../../simulator/simulation.ts'

export const ROOMS = ['a', 'b', 'c']
export const ADDRESS = 'c4:7c:8d:6a:10:08'
export const pressFrame = (packetId) => `0816d2fc4400${packetId.toString(16).padStart(2, '0')}3a01`
export const heardIn = (room) => Object.fromEntries(ROOMS.map((name) => [name, name === room ? -50 : -80]))

/** Three rooms in a row, with a radio each: gateways' own in a `mesh`, else remote ones. */
export function home({ mesh = true, plan = false, devices = {}, receivers = {}, ...layout } = {}) {
  const each = (value) => Object.fromEntries(ROOMS.map((name, index) => [name, value(name, 8 * index)]))
  const outline = (left) => [0, 8, 8, 0].map((x, corner) => [left + x, corner < 2 ? 0 : 5])
  const definition = {
    places: each((_, left) => (plan ? { outline: outline(left) } : {})),
    receivers: { ...each((place, left) => (plan ? { place, x: left + 4, y: 2.5 } : { place })), ...receivers },
    devices: { pendant: { address: ADDRESS, carriedBy: 'handset' }, ...devices },
    rules: {},
  }
  const gateways = mesh ? [...ROOMS, 'office'] : ['office']
  const site = simulate({ mesh: gateways, settings: { site: definition }, ...layout }).run(4000)
  const owner = site.gateway('office').core.mesh.ownerOf('pendant')
  const at = gateways.findLast((name) => name !== owner) ?? 'office'
  const desk = site.client('desk').connect(at).subscribe('waypost/button/#').subscribe('waypost/location/pendant')
  const handset = site.client('handset').connect(at).subscribe('$me/location')
  const bodies = (client, prefix) =>
    client.arrivals.filter(({ topic }) => topic.startsWith(prefix)).map(({ payload }) => JSON.parse(payload))
  const advertise = (signals, data) => {
    if (mesh) return site.advertise(ADDRESS, signals, data)
    for (const [receiver, rssi] of Object.entries(signals)) {
      const heard = { address: ADDRESS, rssi, data: data && Buffer.from(data, 'hex') }
      site.gateway('office').core.devices.hear(receiver, heard)
    }
    return site
  }
  let packetId = 0
  return {
    site,
    owner,
    advertise,
    press: (signals) => advertise(signals, pressFrame(++packetId)),
    stay(room, seconds) {
      for (let second = 0; second < seconds; second++) advertise(heardIn(room)).run(1000)
    },
    presses: () => bodies(desk, 'waypost/button/'),
    places: () => bodies(desk, 'waypost/button/').map(({ place }) => place),
    /** By the device's topic, and by its carrier's myLoc. */
    whereNow: () => [bodies(desk, 'waypost/location/'), bodies(handset, '$me/')].map((all) => all.at(-1).place),
  }
}
