import type { BleAdapter } from '../../../adapters/ble/start-ble.ts'
import type { Core } from '../../broker/core.ts'
import { MeshRpc } from '../../overlay/mesh/mesh-rpc.ts'
import { didYouMean } from '../../site/setting-schemas.ts'
import { DEFAULT_RING_MS, MAX_RING_MS } from './ring-time.ts'

/** Less than a command waits for its gateway, so that the user is told the cause. */
const ANSWER_TIMEOUT_MS = 28_000
const MAX_AWAITED = 64

/** With `ringMs` the device is rung; without, its battery is read. */
interface RadioTask {
  address: string
  ringMs?: number
}
type Outcome = { battery?: number; error?: string }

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
  readonly #rpc: MeshRpc<RadioTask, Outcome>
  #awaited = 0

  constructor(core: Core, radio: BleAdapter | undefined) {
    this.#core = core
    this.#radio = radio
    this.#rpc = new MeshRpc('badge calls', core.mesh, core.clock, (task, reply) => void this.#run(task).then(reply))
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

  async #call(device: string, doing: string, task: Omit<RadioTask, 'address'>): Promise<BadgeAnswer> {
    const { registry, devices, mesh } = this.#core
    const definition = registry.get('devices', device)
    if (!definition) {
      throw new Error(`no device "${device}" is paired.${didYouMean(device, [...registry.all('devices').keys()])}`)
    }
    const { receiver, address = definition.address } = devices.lastHeard(device) ?? {}
    if (address === undefined) throw new Error(`cannot ${doing} "${device}": no radio has heard it.`)
    // A remote radio only listens, so this gateway's own is tried in its place.
    const gateway = receiver !== undefined && mesh.linked().includes(receiver) ? receiver : mesh.self
    const radioTask = { ...task, address }
    const { error, battery } = await (gateway === mesh.self ? this.#run(radioTask) : this.#ask(gateway, radioTask))
    if (error === undefined) return { device, gateway, battery }
    const better =
      receiver === undefined || receiver === gateway ? '' : ` "${receiver}" heard it best, but is no linked gateway.`
    throw new Error(`cannot ${doing} "${device}" from "${gateway}": ${error}.${better}`)
  }

  async #run({ address, ringMs }: RadioTask): Promise<Outcome> {
    if (!this.#radio) return { error: 'that gateway has no radio' }
    try {
      if (ringMs === undefined) return { battery: await this.#radio.readBatteryPercent(address) }
      await this.#radio.ring(address, ringMs)
      return {}
    } catch (error) {
      return { error: (error as Error).message }
    }
  }

  async #ask(member: string, task: RadioTask): Promise<Outcome> {
    if (this.#awaited >= MAX_AWAITED) return { error: `${MAX_AWAITED} such requests are already waiting` }
    this.#awaited++
    const outcome = await new Promise<Outcome | undefined>((done) =>
      this.#rpc.ask(member, task, ANSWER_TIMEOUT_MS, done),
    )
    this.#awaited--
    if (outcome) return outcome
    if (!this.#core.mesh.linked().includes(member))
      return { error: 'the link to that gateway closed before it answered' }
    return { error: `that gateway did not answer within ${ANSWER_TIMEOUT_MS / 1000} s` }
  }
}
