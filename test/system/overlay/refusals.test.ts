import { once } from 'node:events'
import { connect } from 'node:tls'
import { expect, onTestFinished, test } from 'vitest'
import { linkKeyOf } from '../../../gateway/site/gateways/link-keys.ts'
import { frameHeader } from '../../../gateway/transport/frames.ts'
import { dialPsk, identityOf } from '../../../gateway/transport/psk-sockets.ts'
import { countingProxy } from '../../overlay/counting-proxy.ts'
import { expectLoggedOnce } from '../../overlay/logged-refusal.ts'
import {
  command,
  expectLog,
  expectPeers,
  inviteChild,
  SECRET,
  startMember,
  startMesh,
} from '../../support/site-process.ts'

const meshKey = linkKeyOf('mesh', SECRET)
const addressOf = ({ address }) => ({ host: '127.0.0.1', port: Number(address.split(':')[1]) })

/** Resolves with all that the gateway sends before it closes. */
async function answerTo(socket, bytes) {
  onTestFinished(() => socket.destroy())
  let answer = ''
  socket.on('data', (chunk) => (answer += chunk)).on('error', () => {})
  socket.write(bytes)
  await new Promise((resolve) => socket.once('close', resolve))
  return answer
}

test("a gateway's own name is refused", async () => {
  const hall = await startMember('hall')
  const proxy = await countingProxy(hall.address)
  const twin = await startMember('hall', { mesh: [proxy.address] })
  await expectLoggedOnce(proxy, [hall, twin], 'two gateways are named "hall"')
})

test('a linked name is refused, and is free once its gateway is dead', async () => {
  const [hall, lounge] = await startMesh('hall', 'lounge')
  const proxy = await countingProxy(hall.address)
  const twin = await startMember('lounge', { mesh: [proxy.address] })
  await expectLoggedOnce(proxy, [hall, twin], 'two gateways are named "lounge"')
  await lounge.kill()
  await expectPeers(twin, ['hall'])
})

test('an uplink that would close a cycle is refused', async () => {
  const [hall, lounge] = await startMesh('hall', 'lounge')
  const proxy = await countingProxy()
  const van = await startMember('van', {
    secret: undefined,
    uplink: { to: lounge.address, key: await inviteChild(lounge, 'van') },
  })
  await expectPeers(van, ['lounge'])
  hall.overlay.uplink = { to: proxy.address, key: await inviteChild(van, 'hall') }
  await hall.stop()
  await hall.start()
  await expectPeers(hall, ['lounge'])
  proxy.leadTo(van.address)
  for (const gateway of [hall, van]) await expectLog(gateway, 'is refused: this uplink would close a cycle')
  await expectPeers(van, ['lounge'])
})

test('another protocol version, a large frame and an early message are refused with the reason', async () => {
  const hall = await startMember('hall')
  const cases = [
    [Buffer.of(1, 0, 0, 0, 0, 0), 'protocol version 1'],
    [frameHeader(0, 5000), 'over the limit of 4096 bytes'],
    [frameHeader(1, 0), 'the greetings did not come first'],
    [frameHeader(0, 0), 'malformed'],
  ]
  for (const [bytes, reason] of cases) {
    expect(await answerTo(dialPsk(addressOf(hall), identityOf('mesh', meshKey), meshKey), bytes)).toContain(reason)
    await expectLog(hall, reason)
  }
  expect((await command(hall, 'status')).stdout).toContain('127.0.0.1 cannot link: one end speaks protocol version 1')
})

test('naming the key, resuming a session or using TLS 1.2 gets no greeting', async () => {
  const hall = await startMember('hall')
  const identity = identityOf('mesh', meshKey)
  const hello = frameHeader(1, 0)
  expect(await answerTo(dialPsk(addressOf(hall), identity, '00'.repeat(32)), hello)).toBe('')

  const first = dialPsk(addressOf(hall), identity, meshKey).resume()
  const [session] = await once(first, 'session')
  first.destroy()
  const options = { ...addressOf(hall), checkServerIdentity: () => undefined }
  expect(await answerTo(connect({ ...options, session, ciphers: 'TLS_AES_128_GCM_SHA256' }), hello)).toBe('')

  const pskCallback = () => ({ identity, psk: Buffer.from(meshKey, 'hex') })
  expect(await answerTo(connect({ ...options, pskCallback, maxVersion: 'TLSv1.2', ciphers: 'PSK' }), hello)).toBe('')
})
