import type { BleAdapter } from '../../../adapters/ble/start-ble.ts'
import type { Core } from '../../broker/core.ts'
import type { Channel } from '../../overlay/mesh/mesh.ts'
import { didYouMean } from '../../site/setting-schemas.ts'
import { DEFAULT_RING_MS, MAX_RING_MS } from './ring-time.ts'

/** Within the time for which a command waits. */
const ANSWER_TIMEOUT_MS = 28_000
const MAX_AWAITED = 64

/** With `ringMs` the device is rung; without, its battery is read. */
interface Errand {
  address: string
  ringMs?: number
}
type Outcome = { battery?: number; error?: string }
type Message = { id: number; errand: Errand } | { id: number; outcome: Outcome }

export interface BadgeAnswer {
  device: string
  /** The member whose radio connected to it. */
  gateway: string
  /** Percent. */
  battery?: number | undefined
}

/** Connects to a paired device from any member of the site, through the radio that has lately heard it best. */
export class BadgeCalls {
  readonly #core: Core
  readonly #radio: BleAdapter | undefined
  readonly #channel: Channel<Message>
  readonly #awaited = new Map<number, { member: string; settle(outcome: Outcome): void }>()
  /** So that a late answer to a gateway that has restarted fits no new question. */
  #lastId: number

  constructor(core: Core, radio: BleAdapter | undefined) {
    this.#core = core
    this.#radio = radio
    this.#lastId = Math.floor(Math.random() * 2 ** 48)
    this.#channel = core.mesh.channel('badge calls', async (message, from) => {
      const awaited = this.#awaited.get(message.id)
      if ('errand' in message) this.#channel.send(from, { id: message.id, outcome: await this.#run(message.errand) })
      else if (awaited?.member === from) awaited.settle(message.outcome)
    })
  }

  /** Resolves when it has rung. Rejects with a message for the user. */
  async ring(device: string, forMs = DEFAULT_RING_MS): Promise<BadgeAnswer> {
    if (!(forMs > 0 && forMs <= MAX_RING_MS)) throw new Error(`a device rings for up to ${MAX_RING_MS / 1000} s.`)
    return this.#call(device, 'ring', { ringMs: forMs })
  }

  /** Also publishes the level as a reading. Rejects with a message for the user. */
  async readBattery(device: string): Promise<BadgeAnswer> {
    const answer = await this.#call(device, 'read the battery of', {})
    const { battery } = answer
    if (battery !== undefined) this.#core.devices.tell(device, { profile: 'gatt', quantities: { battery } })
    return answer
  }

  async #call(device: string, doing: string, task: Omit<Errand, 'address'>): Promise<BadgeAnswer> {
    const { registry, devices, mesh } = this.#core
    const definition = registry.get('devices', device)
    if (!definition) {
      throw new Error(`no device "${device}" is paired.${didYouMean(device, [...registry.all('devices').keys()])}`)
    }
    const { receiver, address = definition.address } = devices.lastHeard(device) ?? {}
    if (address === undefined) throw new Error(`cannot ${doing} "${device}": no radio has heard it.`)
    // A remote radio only listens, so this gateway's own is tried in its place.
    const gateway = receiver !== undefined && mesh.linked().includes(receiver) ? receiver : mesh.self
    const errand = { ...task, address }
    const { error, battery } = await (gateway === mesh.self ? this.#run(errand) : this.#ask(gateway, errand))
    if (error === undefined) return { device, gateway, battery }
    const better =
      receiver === undefined || receiver === gateway ? '' : ` "${receiver}" heard it best, but is no linked gateway.`
    throw new Error(`cannot ${doing} "${device}" from "${gateway}": ${error}.${better}`)
  }

  async #run({ address, ringMs }: Errand): Promise<Outcome> {
    if (!this.#radio) return { error: 'that gateway has no radio' }
    try {
      if (ringMs === undefined) return { battery: await this.#radio.readBatteryPercent(address) }
      await this.#radio.ring(address, ringMs)
      return {}
    } catch (error) {
      return { error: (error as Error).message }
    }
  }

  async #ask(member: string, errand: Errand): Promise<Outcome> {
    if (this.#awaited.size >= MAX_AWAITED) return { error: `${MAX_AWAITED} such requests are already waiting` }
    const id = ++this.#lastId
    return new Promise((resolve) => {
      const settle = (outcome: Outcome): void => {
        cancel()
        this.#awaited.delete(id)
        resolve(outcome)
      }
      const error = `that gateway did not answer within ${ANSWER_TIMEOUT_MS / 1000} s`
      const cancel = this.#core.clock.after(ANSWER_TIMEOUT_MS, () => settle({ error }))
      this.#awaited.set(id, { member, settle })
      this.#channel.send(member, { id, errand })
    })
  }
}
