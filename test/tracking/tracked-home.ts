import { Tracker } from '../../gateway/tracking/tracker.ts'
import { sitePorts } from '../site/site-fixture.ts'

/** Three rooms with a receiver each, named alike. The gateway is the hall's. */
export function trackedHome({ receivers = {}, devices = {}, retained = [] } = {}) {
  const ports = sitePorts({
    places: { hall: {}, lounge: {}, kitchen: {} },
    receivers: { hall: { place: 'hall' }, lounge: { place: 'lounge' }, kitchen: { place: 'kitchen' }, ...receivers },
    devices: { badge: { carriedBy: 'handset' }, ...devices },
  })
  const tracker = new Tracker({ ...ports, gateway: 'hall' })
  for (const { publisher, body } of retained) tracker.restore(publisher, Buffer.from(JSON.stringify(body) ?? ''))
  ports.clock.advance()

  /** `signals` gives each receiver's strength, in the order in which they report. */
  function advertise(signals, { times = 1, everyMs = 1000, device = 'badge' } = {}) {
    for (let i = 0; i < times; i++) {
      ports.clock.advance(everyMs)
      for (const [receiver, rssi] of Object.entries(signals))
        tracker.observe([{ device, atMs: ports.clock.monotonicMs(), heard: { receiver, rssi, address: '' } }])
    }
  }
  const about = (object) => ports.published.filter(({ publisher }) => publisher === object)
  const placesOf = (object) => about(object).map(({ body }) => body?.place)
  return { ...ports, tracker, advertise, about, placesOf }
}
