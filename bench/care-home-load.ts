import type { SiteDefinition } from '../gateway/site/site-definition.ts'
import { Random } from '../simulator/random.ts'
import type { Simulation } from '../simulator/simulation.ts'

const roomsPerWing = 4
const handsetsPerWing = 4
const messagesPerWingSecond = 5
const stepMs = 1000

/** A home with one gateway in each wing. Its choices have their own seed, so every strategy meets the same load. */
export class CareHomeLoad {
  readonly gateways: string[]
  readonly site: SiteDefinition
  private readonly random = new Random(1)

  constructor(wings: number) {
    this.gateways = Array.from({ length: wings }, (_, wing) => `wing${wing}`)
    const places = Object.fromEntries(this.gateways.flatMap(roomsOf).map((room) => [room, {}]))
    this.site = { places, receivers: {}, devices: {}, rules: {} }
  }

  /** Gives the number of subscriptions. */
  connect(site: Simulation): number {
    const subscribers = this.gateways.flatMap((wing) => this.subscribersIn(wing).map((filters) => ({ wing, filters })))
    const clients = subscribers.map(({ wing }, number) => site.client(`subscriber ${number}`).connect(wing))
    for (const wing of this.gateways) site.client(`sensors in ${wing}`).connect(wing, { cleanStart: true, expiryMs: 0 })
    site.run(2 * stepMs)
    // A home that has been running has seen each kind of message, and its gateways advertise them.
    for (const wing of this.gateways) {
      for (const kind of new Set(this.kindsIn(wing))) site.client(`sensors in ${wing}`).publish(`${kind}/${wing}`, '{}')
    }
    site.run(stepMs)
    for (const [number, { filters }] of subscribers.entries()) {
      for (const filter of filters) clients[number]?.subscribe(filter)
    }
    return subscribers.flatMap(({ filters }) => filters).length
  }

  /** Gives the number of messages. */
  publish(site: Simulation, seconds: number): number {
    const { random } = this
    const turns = seconds * messagesPerWingSecond
    for (let turn = 0; turn < turns; turn++) {
      for (const wing of this.gateways) {
        const room = random.pick(roomsOf(wing))
        const body = { device: room, temperature: 16 + random.below(13), battery: 5 + random.below(95) }
        const topic = `$at/${room}/${random.pick(this.kindsIn(wing))}/${wing}/${room}`
        site.client(`sensors in ${wing}`).publish(topic, JSON.stringify(body))
      }
      site.run(stepMs / messagesPerWingSecond)
    }
    return turns * this.gateways.length
  }

  /** Most messages are readings. One wing in five has a kitchen, and only the first has the boiler room. */
  private kindsIn(wing: string): string[] {
    const number = this.gateways.indexOf(wing)
    const special = [...(number % 5 === 0 ? ['kitchen'] : []), ...(number === 0 ? ['boiler'] : [])]
    return [...Array<string>(6).fill('reading'), 'door', 'door', 'call', ...special]
  }

  /** The filters of a wing's desk, and of each handset. Handsets mind their own wing and one other. */
  private subscribersIn(wing: string): string[][] {
    const { random } = this
    const other = random.pick(this.gateways.filter((each) => each !== wing))
    const room = (): string => random.pick(roomsOf(random.pick([wing, other])))
    const desk = [`door/${wing}/#`, `door/${other}/#`, '$where/battery < 8/reading/#', 'boiler/#']
    const handset = (): string[] => [
      `$near/${room()}/call/#`,
      `door/${other}/${random.pick(roomsOf(other))}`,
      `$where/device = '${room()}'/reading/#`,
      `$near/home.${other}/$where/temperature > ${24 + random.below(4)}/reading/#`,
      `$where/temperature > ${25 + random.below(3)}/kitchen/#`,
    ]
    return [desk, ...Array.from({ length: handsetsPerWing }, handset)]
  }
}

function roomsOf(wing: string): string[] {
  return Array.from({ length: roomsPerWing }, (_, room) => `home.${wing}.room${room}`)
}
