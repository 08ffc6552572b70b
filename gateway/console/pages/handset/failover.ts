import mqtt, { type MqttClient } from 'mqtt'
import type { Setup } from './setup.ts'

/** A gateway that dies without a word is noticed within one and a half times this. */
const KEEP_ALIVE_S = 5
const CONNECT_TIMEOUT_MS = 3000
const RETRY_MS = 200
const PAUSE_AFTER_ROUND_MS = 1000
/** With many gateways, trying them all takes too long to keep quiet for. */
const LOST_AFTER_MS = 8000
/** CONNACK codes for a wrong password, and for a client that is not allowed. */
const REFUSALS = [4, 5]

export type LinkState = 'connecting' | 'connected' | 'lost' | 'refused'

interface FailoverEvents {
  onState(state: LinkState, server: string): void
  onConnect(client: MqttClient, sessionPresent: boolean): void
  onMessage(topic: string, payload: string, retained: boolean): void
}

/** Keeps one persistent session connected, to whichever of the gateways answers. */
export function keepConnected({ user, password, servers }: Setup, events: FailoverEvents): void {
  let failures = 0
  let outage: 'lost' | 'refused' | undefined
  let deadline: number | undefined

  const giveAlarm = (): void => {
    outage ??= 'lost'
    events.onState(outage, '')
  }

  const dial = (index: number): void => {
    const server = servers[index % servers.length] as string
    deadline ??= window.setTimeout(giveAlarm, LOST_AFTER_MS)
    events.onState(outage ?? 'connecting', server)
    let over = false
    let client: MqttClient | undefined
    const moveOn = (): void => {
      if (over) return
      over = true
      client?.end(true)
      // The first failure may be that of a connection that was up, which says nothing of that gateway now.
      if (++failures > servers.length) giveAlarm()
      else events.onState(outage ?? 'connecting', server)
      setTimeout(dial, failures % (servers.length + 1) === 0 ? PAUSE_AFTER_ROUND_MS : RETRY_MS, index + 1)
    }
    try {
      const timing = { keepalive: KEEP_ALIVE_S, connectTimeout: CONNECT_TIMEOUT_MS, reconnectPeriod: 0 }
      client = mqtt.connect(server, { clientId: user, username: user, password, clean: false, ...timing })
    } catch {
      // The browser forbids this address, as it does ws:// on a secure page.
      moveOn()
      return
    }
    client.on('message', (topic, payload, { retain }) => events.onMessage(topic, payload.toString(), retain))
    client.on('close', moveOn)
    client.on('error', (error) => {
      if (REFUSALS.includes((error as { code?: number }).code ?? 0)) outage = 'refused'
      moveOn()
    })
    client.on('connect', ({ sessionPresent }) => {
      clearTimeout(deadline)
      deadline = undefined
      outage = undefined
      failures = 0
      events.onState('connected', server)
      events.onConnect(client, sessionPresent)
    })
  }
  dial(0)
}
