import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { countingProxy } from '../../overlay/counting-proxy.ts'
import { eventually, startGateway } from '../../support/gateway-process.ts'
import { command, expectLog, expectPeers, startMember } from '../../support/site-process.ts'
import { stockClient } from '../../support/stock-client.ts'

/** Watches a gateway's link to another: its relays, `direct` or `down`. */
async function wayFrom(gateway, other) {
  const client = await stockClient(gateway.url)
  await client.subscribeAsync(`waypost/gateway/${gateway.name}`)
  return () => {
    const link = client
      .bodies()
      .at(-1)
      ?.links.find(({ name }) => name === other)
    return link?.up ? (link.via?.join() ?? 'direct') : 'down'
  }
}

/** The stairs listen nowhere, and know the hall by the proxy alone. */
async function siteWithProxy(...relayNames) {
  const hall = await startMember('hall')
  const proxy = await countingProxy(hall.address)
  const relays = await Promise.all(relayNames.map((name) => startMember(name, { mesh: [hall.address] })))
  const overlay = { secret: hall.overlay.secret, mesh: [proxy.address, ...relays.map(({ address }) => address)] }
  const stairs = Object.assign(await startGateway({ config: { name: 'stairs', overlay } }), { name: 'stairs' })
  await expectPeers(stairs, ['hall', ...relayNames])
  const way = await wayFrom(stairs, 'hall')
  await eventually(() => expect(way()).toBe('direct'))
  return { hall, stairs, relays, proxy, way }
}

test('messages cross a link that falls silent, loses its relay and comes back, in order and once', async () => {
  const { hall, stairs, relays, proxy, way } = await siteWithProxy('lounge', 'kitchen')
  const [sensor, handset] = await Promise.all([stockClient(hall.url), stockClient(stairs.url)])
  await handset.subscribeAsync('count', { qos: 1 })
  const sent = []
  let isOver = false
  const sending = (async () => {
    while (!isOver) {
      sent.push(String(sent.length))
      // Some are larger than a circuit's window.
      await sensor.publishAsync('count', sent.at(-1).padEnd(sent.length % 50 === 0 ? 400_000 : 0), { qos: 1 })
      await sleep(10)
    }
  })()
  const flows = () => {
    const count = sent.length + 50
    return eventually(() => expect(handset.texts().length).toBeGreaterThan(count))
  }

  proxy.isCut = true
  proxy.silence()
  await eventually(() => expect(way()).toMatch(/lounge|kitchen/))
  await flows()

  const [first, second] = relays[0].name === way() ? relays : relays.toReversed()
  await first.kill()
  await eventually(() => expect(way()).toBe(second.name))
  await flows()

  const logsBefore = [hall.log.length, stairs.log.length]
  proxy.heal()
  await eventually(() => expect(way()).toBe('direct'))
  await second.kill()
  await flows()
  isOver = true
  await sending

  await eventually(() => expect(handset.texts().map((text) => text.trim())).toEqual(sent))
  expect(hall.log.slice(logsBefore[0])).toContain('The link to gateway "stairs" is direct again')
  expect(hall.log.slice(logsBefore[0])).not.toContain('"stairs" is down')
  expect(stairs.log.slice(logsBefore[1])).not.toContain('"hall" is down')
})

test('a relayed member is named as such, follows a new secret, keeps its name and can be removed', async () => {
  const { hall, stairs, relays, proxy, way } = await siteWithProxy('lounge')
  const [lounge] = relays
  proxy.cut()
  await eventually(() => expect(way()).toBe('lounge'))

  const line = 'The direct link between hall and stairs is broken, and lounge relays it'
  const { stdout } = await command(hall, 'status')
  expect(stdout).toContain(`! ${line}`)
  expect(stdout).toMatch(/stairs +mesh +via lounge/)
  expect((await command(lounge, 'status')).stdout).toContain(`! ${line}`)
  expect((await command(hall, 'doctor')).stdout).toMatch(new RegExp(`warning +peers +${line}`))

  expect((await command(hall, 'gateway', 'invite', 'stairs', '--replace')).stderr).toContain('linked right now')
  const namesake = await startMember('stairs', { mesh: [hall.address] })
  await expectLog(namesake, 'duplicate gateway name')
  await namesake.stop()
  expect(way()).toBe('lounge')

  expect((await command(hall, 'secret', 'rotate')).stdout).toContain('Switched: hall, lounge, stairs.')
  await command(hall, 'gateway', 'remove', 'stairs')
  await expectPeers(stairs, [])
  await expectPeers(hall, ['lounge'])
})
