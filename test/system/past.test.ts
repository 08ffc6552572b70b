import { expect, test } from 'vitest'
import { eventually } from '../support/gateway-process.ts'
import { startMesh } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'

const numbers = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => from + index)

test('$past/10 gives the last ten from the other gateways, then live ones, and names one that is dead', async () => {
  const [hall, lounge, stairs] = await startMesh('hall', 'lounge', 'stairs')
  const publishers = [await stockClient(lounge.url), await stockClient(stairs.url)]
  const publish = async (from, to) => {
    for (const n of numbers(from, to)) {
      await publishers[n % 2].publishAsync('door/front', String(n), { qos: 1 })
      // Times have whole milliseconds, and the order between gateways rests on them.
      await new Promise((resolve) => setTimeout(resolve, 2))
    }
  }
  await publish(1, 25)

  const clients = [await stockClient(hall.url), await stockClient(hall.url, { protocolVersion: 5 })]
  for (const [qos, client] of clients.entries()) await client.subscribeAsync('$past/10/door/#', { qos })
  await publish(26, 40)
  for (const client of clients) {
    await eventually(() => expect(client.bodies().toSorted((a, b) => a - b)).toEqual(numbers(16, 40)))
    expect(client.bodies().slice(0, 10)).toEqual(numbers(16, 25))
    expect(client.received[0]).toMatchObject({ topic: '$past/10/door/front', retain: false })
  }

  await stairs.kill()
  const late = await stockClient(hall.url)
  await late.subscribeAsync(['$me/notices', '$past/4/door/#'], { qos: 1 })
  await eventually(() => expect(late.bodies('notices')).toMatchObject([{ cause: 'unreachable', gateways: 'stairs' }]))
  // This gateway has the dead one's messages, since others here had subscribed to them.
  await eventually(() => expect(late.bodies('front')).toEqual(numbers(37, 40)))
})
