import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { connect } from 'node:net'
import { join } from 'node:path'
import { generate, parser } from 'mqtt-packet'
import { expect, onTestFinished, test } from 'vitest'
import { eventually, startGateway, temporaryFolder } from '../support/gateway-process.ts'
import { stockClient } from '../support/stock-client.ts'

const payload = Buffer.alloc(20_000, 'x')
const MESSAGES_PER_MB = 1_000_000 / payload.length
/** Enough to fill every cache and to bring the garbage collector to its usual rhythm. */
const WARM_UP_MB = 150
const MEASURED_MB = 300
/** A third of what a gateway that held on to the messages would grow by. */
const MAX_GROWTH_MB = MEASURED_MB / 3

/** A client that keeps nothing but a count of each kind of packet, and never waits for an acknowledgement. */
async function countingClient({ port }, clientId, subscription) {
  const socket = connect({ port, host: '127.0.0.1', noDelay: true })
  onTestFinished(() => void socket.destroy())
  const counts = { connack: 0, suback: 0, publish: 0, puback: 0 }
  const send = (packet) => socket.write(generate(packet))
  const packets = parser().on('packet', ({ cmd, qos, messageId }) => {
    counts[cmd]++
    if (cmd === 'publish' && qos === 1) send({ cmd: 'puback', messageId })
  })
  socket.on('data', (chunk) => packets.parse(chunk)).on('error', () => {})
  send({ cmd: 'connect', clientId, clean: false, keepalive: 0 })
  await eventually(() => expect(counts.connack).toBe(1))
  if (subscription) {
    send({ cmd: 'subscribe', messageId: 1, subscriptions: [subscription] })
    await eventually(() => expect(counts.suback).toBe(1))
  }

  let sent = 0
  /** Writes as fast as TCP allows. Resolves with the number of messages sent so far. */
  async function flood(megabytes, qos) {
    for (let left = megabytes * MESSAGES_PER_MB; left > 0; left--) {
      const messageId = (sent++ % 0xffff) + 1
      if (!send({ cmd: 'publish', topic: 'load', qos, messageId, payload })) await once(socket, 'drain')
    }
    return sent
  }
  return { socket, counts, flood }
}

async function peakGrowthMb(gateway, sendMb) {
  await sendMb(WARM_UP_MB)
  const warmMb = gateway.memoryMb('VmHWM')
  await sendMb(MEASURED_MB)
  return gateway.memoryMb('VmHWM') - warmMb
}

test.each([0, 1])('a subscriber that stops reading QoS %i holds up no other, and memory stays flat', async (qos) => {
  const gateway = await startGateway()
  const stuck = await countingClient(gateway, 'stuck', { topic: 'load', qos })
  stuck.socket.pause()
  const reader = await countingClient(gateway, 'reader', { topic: 'load', qos })
  const publisher = await countingClient(gateway, 'publisher')

  // In steps, so that the reader is never itself so far behind that it is owed a gap.
  const stepMb = 5
  const growthMb = await peakGrowthMb(gateway, async (megabytes) => {
    for (let doneMb = 0; doneMb < megabytes; doneMb += stepMb) {
      const sent = await publisher.flood(stepMb, qos)
      await eventually(() => expect(reader.counts.publish).toBe(sent))
    }
  })
  expect(growthMb).toBeLessThan(MAX_GROWTH_MB)

  stuck.socket.destroy()
  const back = await stockClient(gateway.url, { clientId: 'stuck', clean: false })
  await back.subscribeAsync('$me/notices', { qos: 1 })
  await eventually(() => expect(back.bodies('$me/notices')[0]).toMatchObject({ type: 'gap' }))
  await eventually(() => expect(gateway.log).toContain('A gap for client "stuck"'))
  expect(gateway.log).not.toContain('A gap for client "reader"')
})

test('a publisher that outruns the disk is held back, loses nothing, and memory stays flat', async () => {
  const trace = join(temporaryFolder(), 'syncs')
  // With -D the gateway is the process that was started, so it is the one that is measured and killed.
  const wrapper = ['strace', '-D', '-f', '--seccomp-bpf', '-o', trace, '-e', 'trace=fsync,fdatasync']
  wrapper.push('-e', 'inject=fsync,fdatasync:delay_exit=20000')
  const gateway = await startGateway({ wrapper })
  const publisher = await countingClient(gateway, 'publisher')
  const bystander = await stockClient(gateway.url)

  const growthMb = await peakGrowthMb(gateway, async (megabytes) => {
    const [sent] = await Promise.all([publisher.flood(megabytes, 1), bystander.caughtUp()])
    // What is unacknowledged when the last write returns is all that the kernel and the gateway took on trust.
    expect((sent - publisher.counts.puback) / MESSAGES_PER_MB).toBeLessThan(WARM_UP_MB / 2)
    await eventually(() => expect(publisher.counts.puback).toBe(sent), 60_000)
  })

  expect(growthMb).toBeLessThan(MAX_GROWTH_MB)
  expect(readFileSync(trace, 'utf8')).toContain('(DELAYED)')
})
