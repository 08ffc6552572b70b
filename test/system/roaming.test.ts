import { expect, test } from 'vitest'
import { startCuttableChild } from '../support/cuttable-site.ts'
import { eventually } from '../support/gateway-process.ts'
import { handsetsOfEachKind, persistent, publishAt, upTo } from '../support/roaming-handset.ts'
import { startMesh } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'
import { addUser } from '../support/user-command.ts'

async function startHome() {
  const [hall, lounge, stairs] = await startMesh('hall', 'lounge', 'stairs')
  return { hall, lounge, stairs }
}

test.each([4, 5])('a client id is live at one gateway only, with its will: protocol level %i', async (version) => {
  const { hall, lounge, stairs } = await startHome()
  const session = (will) => ({ ...persistent('handset', version), will: { topic: 'gone', payload: will, qos: 1 } })
  const desk = await stockClient(stairs.url)
  await desk.subscribeAsync('gone', { qos: 1 })
  const first = await stockClient(hall.url, session('moved'))
  await first.subscribeAsync('alarm', { qos: 1 })

  const second = await stockClient(lounge.url, session('fell'))
  expect(second.connack.sessionPresent).toBe(true)
  await eventually(() => expect(first.connected).toBe(false))
  await publishAt(hall, 'alarm', ['fire'])
  await eventually(() => expect(second.texts()).toEqual(['fire']))
  expect(first.texts()).toEqual([])

  second.stream.destroy()
  // A will from the first connection would come before this, which enters at the same gateway.
  await publishAt(hall, 'gone', ['marker'])
  await eventually(() => expect(desk.texts().toSorted()).toEqual(['fell', 'marker']))
})

test('a clean start at another gateway ends the session everywhere', async () => {
  const gateways = await startHome()
  const old = await stockClient(gateways.hall.url, persistent('handset'))
  await old.subscribeAsync('alarm', { qos: 1 })

  const clean = await stockClient(gateways.lounge.url, { clientId: 'handset', clean: true })
  expect(clean.connack.sessionPresent).toBe(false)
  await eventually(() => expect(old.connected).toBe(false))
  await clean.endAsync()

  const back = await stockClient(gateways.hall.url, persistent('handset'))
  expect(back.connack.sessionPresent).toBe(false)
  await back.subscribeAsync('marker', { qos: 1 })
  for (const topic of ['alarm', 'marker']) await publishAt(gateways.stairs, topic, [topic])
  await eventually(() => expect(back.texts()).toEqual(['marker']))
})

test('a user and a retained message from one gateway work at another', async () => {
  const { hall, lounge, stairs } = await startHome()
  const login = await addUser(hall, 'matron', 'handset')
  await publishAt(stairs, 'menu', ['soup'], { retain: true })

  const matron = await eventually(() => stockClient(lounge.url, login))
  await matron.subscribeAsync('menu', { qos: 1 })
  await eventually(() => expect(matron.texts()).toEqual(['soup']))
  await expect(stockClient(lounge.url, { ...login, password: 'wrong' })).rejects.toThrow()

  await stairs.kill()
  const late = await stockClient(hall.url)
  await late.subscribeAsync('menu')
  await eventually(() => expect(late.received).toMatchObject([{ text: 'soup', retain: true }]))
})

test('handsets roam across an uplink, and their backlogs follow', async () => {
  const [depot, office] = await startMesh('depot', 'office')
  const van = await startCuttableChild('van', depot)
  const gateways = [depot, office, van]
  const handsets = handsetsOfEachKind()
  for (const handset of handsets) {
    await handset.connect(van)
    await handset.subscribe('job/#')
    await handset.leave()
  }

  for (const [turn, next] of [office, van, depot, van].entries()) {
    const count = 20 * (turn + 1)
    for (const gateway of gateways) await publishAt(gateway, `job/${gateway.name}`, upTo(count).slice(-20))
    for (const handset of handsets) {
      expect(await handset.connect(next), `${handset.id} at ${next.name}`).toBe(true)
      for (const { name } of gateways) await handset.expectAll(`job/${name}`, count)
      await handset.settle()
      await handset.leave()
    }
  }
})
