import { connect } from 'node:net'
import { generate, parser } from 'mqtt-packet'
import { onTestFinished } from 'vitest'

/**
 * A persistent MQTT 3.1.1 session that resumes exactly as sections 4.3 and 4.4 of the standard say, so that a lost or
 * doubled message can only be the server's doing. It publishes the numbers from 0 up.
 */
export function resumingClient(clientId) {
  /** What to send again after a reconnection, by packet id. */
  const unfinished = new Map()
  const awaitingRelease = new Set()
  let socket: ReturnType<typeof connect>
  let stream: { topic: string; qos: number; window: number } | undefined
  let onAnswer = (_packet) => {}
  const send = (packet) => socket.write(generate(packet))
  onTestFinished(() => void socket?.destroy())

  function sendUntilAnswered(packet) {
    unfinished.set(packet.messageId, packet)
    send(packet)
  }

  function fillWindow() {
    while (stream && unfinished.size < stream.window) {
      // Few packet ids, so that one that the server remembers wrongly soon comes round again.
      const messageId = (client.published % (2 * stream.window)) + 1
      if (unfinished.has(messageId)) return
      const { topic, qos } = stream
      sendUntilAnswered({ cmd: 'publish', topic, qos, messageId, payload: String(client.published++) })
    }
  }

  function handle(packet) {
    const { cmd, messageId, qos } = packet
    if (cmd === 'publish') {
      if (qos < 2 || !awaitingRelease.has(messageId)) {
        client.received[packet.topic] ??= []
        client.received[packet.topic].push(Number(packet.payload))
      }
      if (qos === 2) awaitingRelease.add(messageId)
      if (qos > 0) send({ cmd: qos === 2 ? 'pubrec' : 'puback', messageId })
    } else if (cmd === 'pubrel') {
      awaitingRelease.delete(messageId)
      send({ cmd: 'pubcomp', messageId })
    } else if (cmd === 'pubrec') {
      sendUntilAnswered({ cmd: 'pubrel', messageId })
    } else if (cmd === 'puback' || cmd === 'pubcomp') {
      if (unfinished.delete(messageId)) client.completed++
      fillWindow()
    } else {
      if (cmd === 'connack') {
        for (const again of unfinished.values()) send({ ...again, dup: again.cmd === 'publish' })
        fillWindow()
      }
      onAnswer(packet)
    }
  }

  function ask(packet) {
    send(packet)
    return new Promise((resolve) => {
      onAnswer = resolve
    })
  }

  const client = {
    published: 0,
    completed: 0,
    /** The numbers that came, by topic. */
    received: {},
    /** Resolves with the CONNACK. */
    connect(port) {
      socket?.destroy()
      const packets = parser().on('packet', handle)
      socket = connect({ port, host: '127.0.0.1', noDelay: true })
      // A killed server resets the connection.
      socket.on('data', (chunk) => packets.parse(chunk)).on('error', () => {})
      return ask({ cmd: 'connect', clientId, clean: false, keepalive: 0 })
    },
    subscribe: (topic, qos) => ask({ cmd: 'subscribe', messageId: 0xffff, subscriptions: [{ topic, qos }] }),
    startPublishing(topic, qos, window) {
      stream = { topic, qos, window }
      fillWindow()
    },
    stopPublishing() {
      stream = undefined
    },
  }
  return client
}
