import { setTimeout as sleep } from 'node:timers/promises'
import type { MqttClient } from 'mqtt'
import type { Random } from '../simulator/random.ts'
import { ALERTS, GESTURES, MANAGER, type Press, STAFF } from '../simulator/strands/calls/ward.ts'
import type { GatewayProcess } from './gateway-process.ts'
import { stockClient } from './radios.ts'
import { RecordedClient } from './recorded-client.ts'
import type { Recording } from './recording.ts'
import { until } from './until.ts'

export const CARERS = [1, 2, 3].map((number) => `${STAFF}${number}`)
export const WIDEN_MS = 6000
const PRESS_EVERY_MS = 2000
/** Pendants take turns, so that each has the time to get to another room. */
const PENDANTS_AT_ONCE = 3
/** A radio's gateway has heard a press if it acknowledges the sighting within this. */
const HEARD_MS = 1000
const LONGEST_STAY_MS = 30_000
const SETUP_MS = 60_000
const ACTIONS = Object.keys(GESTURES) as Press['action'][]

const hex = (byte: number): string => byte.toString(16).padStart(2, '0')
const addressOf = (pendant: number): string => `c4:7c:8d:6b:${hex(pendant >> 8)}:${hex(pendant & 255)}`

/** Each pendant makes each gesture once. */
function nthPress(count: number): { pendant: number; action: Press['action'] } {
  const round = Math.floor(count / PENDANTS_AT_ONCE)
  const pendant = Math.floor(round / ACTIONS.length) * PENDANTS_AT_ONCE + (count % PENDANTS_AT_ONCE)
  return { pendant, action: ACTIONS[round % ACTIONS.length] as Press['action'] }
}

/** For site.yaml: enough pendants for that time, and their rule. */
export function callsOf(callingMs: number): Record<'devices' | 'rules', object> {
  const count = nthPress(Math.ceil(callingMs / PRESS_EVERY_MS)).pendant + PENDANTS_AT_ONCE
  const pendants = Array.from({ length: count }, (_, each) => [`pendant-${each}`, { address: addressOf(each) }])
  const alert = [{ to: `${STAFF}*` }, { to: MANAGER, after: `${WIDEN_MS / 1000}s` }]
  return { devices: Object.fromEntries(pendants), rules: { call: { when: { topic: 'waypost/button/+' }, alert } } }
}

/** Pendants that are otherwise silent are pressed in one room after another, and carers who roam answer. */
export class Calls {
  private readonly radios: MqttClient[]
  private readonly handsets: RecordedClient[]
  private readonly subscribed = new Set<RecordedClient>()
  private stopped = false

  private constructor(
    private readonly gateways: readonly GatewayProcess[],
    private readonly random: Random,
    private readonly recording: Recording,
  ) {
    this.radios = gateways.map((gateway) => stockClient(gateway, `pendant-radio-${gateway.name}`))
    this.handsets = [...CARERS, MANAGER].map((id, index) => this.handset(id, index % 2 === 0 ? 4 : 5))
  }

  static async start(gateways: readonly GatewayProcess[], random: Random, recording: Recording): Promise<Calls> {
    const calls = new Calls(gateways, random, recording)
    if (await until(() => calls.subscribed.size === calls.handsets.length, SETUP_MS)) return calls
    throw new Error('not every carer could subscribe')
  }

  /** The presses go on until `stop`, and for `callingMs` at most. */
  play(roamingMs: number, callingMs: number): void {
    const { random } = this
    for (let count = 0; count * PRESS_EVERY_MS < callingMs; count++)
      setTimeout(() => this.stopped || void this.press(count), count * PRESS_EVERY_MS)
    for (const handset of this.handsets) {
      const stayMs = (): number => random.between(500, LONGEST_STAY_MS)
      for (let afterMs = stayMs() / 2; afterMs < roamingMs; afterMs += stayMs())
        setTimeout(() => handset.connect(random.pick(this.gateways)), afterMs)
    }
  }

  stop(): void {
    this.stopped = true
  }

  private handset(id: string, version: 4 | 5): RecordedClient {
    const { random, gateways } = this
    const client = new RecordedClient(id, version, this.recording)
    const unanswered = new Set<string>()
    client.onLost = () => setTimeout(() => client.connected || client.connect(random.pick(gateways)), 300)
    client.onAccepted = async () => {
      if (this.subscribed.has(client)) return
      await client.subscribe(ALERTS, 1)
      this.subscribed.add(client)
    }
    client.onMessage = (payload) => {
      const { id, state } = JSON.parse(payload)
      if (state === 'raised') unanswered.add(id)
      else unanswered.delete(id)
      // The carers leave some to the manager.
      if (state !== 'raised' || (client.id !== MANAGER && random.chance(0.6))) return
      const answer = (): unknown =>
        !this.stopped && unanswered.has(id) && client.publish(ALERTS, JSON.stringify({ id }), 1)
      setTimeout(answer, random.between(200, 3000))
    }
    client.connect(random.pick(gateways))
    return client
  }

  /** It is heard well in its room, and faintly in the next. */
  private async press(count: number): Promise<void> {
    const { gateways, radios, recording } = this
    const { pendant, action } = nthPress(count)
    const room = this.random.below(gateways.length)
    const data = `0816d2fc4400${hex(count & 255)}3a${hex(GESTURES[action])}`
    const atMs = recording.nowMs
    const hearers: string[] = []
    for (const [step, rssi] of [-50, -85].entries()) {
      const index = (room + step) % gateways.length
      const [{ name }, radio] = [gateways[index] as GatewayProcess, radios[index] as MqttClient]
      const sighting = JSON.stringify({ address: addressOf(pendant), rssi, data })
      if (radio.connected)
        radio.publish(`waypost/sighting/radio-${name}`, sighting, { qos: 1 }, (error) => error || hearers.push(name))
    }
    await sleep(HEARD_MS)
    const nearest = (gateways[room] as GatewayProcess).name
    recording.add('presses', { atMs, device: `pendant-${pendant}`, action, place: nearest, nearest, hearers })
  }
}
