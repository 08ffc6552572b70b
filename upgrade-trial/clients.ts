import mqtt, { type IClientOptions, type MqttClient } from 'mqtt'
import type { Gateway } from './gateway.ts'

export const PASSWORD = 'the password of every user'
const PUBLISH_EVERY_MS = 50
const ANSWER_MS = 700

/** MQTT.js with a persistent session. Whenever it loses its gateway, it tries the next on its list. */
function connect(gateways: Gateway[], options: IClientOptions): MqttClient {
  const servers = gateways.map(({ port }) => ({ host: '127.0.0.1', port }))
  const settings = { servers, password: PASSWORD, clean: false, resubscribe: false, reconnectPeriod: 300 }
  return mqtt.connect({ ...settings, ...options }).on('error', () => {})
}

/** Publishes numbers at one gateway, and stands in for its radio. */
export class Publisher {
  readonly acknowledged: string[] = []
  private readonly client: MqttClient
  private readonly timer: NodeJS.Timeout

  constructor(readonly gateway: Gateway) {
    this.client = connect([gateway], { clientId: `sensor-${gateway.name}`, username: 'sensor' })
    let sent = 0
    this.timer = setInterval(() => {
      const text = `${gateway.name} ${sent++}`
      this.client.publish(`data/${gateway.name}`, text, { qos: 1 }, (error) => error || this.acknowledged.push(text))
    }, PUBLISH_EVERY_MS)
  }

  /** Reports a BTHome button's press. */
  async press(address: string): Promise<void> {
    const sighting = JSON.stringify({ address, rssi: -50, data: '0816d2fc4400013a01' })
    await this.client.publishAsync(`waypost/sighting/${this.gateway.name}`, sighting, { qos: 1 })
  }

  /** Resolves once all that it has sent is acknowledged. */
  async finish(): Promise<void> {
    clearInterval(this.timer)
    await this.client.publishAsync('finished', '', { qos: 1 })
  }
}

/** Subscribes only when it is told that it has no session, and answers every call. */
export class Handset {
  readonly received = new Set<string>()
  /** By the id of each alert that it has been sent: the pendant that was pressed. */
  readonly calls = new Map<string, string>()
  readonly clearedCalls = new Set<string>()
  readonly notices: string[] = []
  repeats = 0
  sessionsBegun = 0
  private client: MqttClient | undefined

  constructor(
    readonly id: string,
    private readonly user: string,
  ) {}

  async moveTo(...gateways: Gateway[]): Promise<void> {
    await this.leave()
    const client = connect(gateways, { clientId: this.id, username: this.user })
    this.client = client
    client.on('message', (topic, payload) => this.take(topic, String(payload)))
    client.on('connect', ({ sessionPresent }) => {
      if (sessionPresent) return
      this.sessionsBegun++
      client.subscribe(['data/#', '$me/alerts', '$me/notices'], { qos: 1 })
    })
  }

  /** How many separate calls the pendant has given it. */
  callsFrom(pendant: string): number {
    return [...this.calls.values()].filter((each) => each === pendant).length
  }

  async leave(): Promise<void> {
    await this.client?.endAsync(true)
  }

  private answer(id: string): void {
    if (!this.clearedCalls.has(id)) this.client?.publish('$me/alerts', JSON.stringify({ id }), { qos: 1 }, () => {})
  }

  private take(topic: string, text: string): void {
    if (topic === '$me/notices') this.notices.push(JSON.parse(text).message)
    else if (topic === '$me/alerts') {
      const { id, state, events } = JSON.parse(text)
      if (state === 'cleared') this.clearedCalls.add(id)
      if (state !== 'raised') return
      this.calls.set(id, events[0].payload.device)
      setTimeout(() => this.answer(id), ANSWER_MS)
    } else if (this.received.has(text)) this.repeats++
    else this.received.add(text)
  }
}
