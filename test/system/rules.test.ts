import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { eventually } from '../support/gateway-process.ts'
import { command, startMesh } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'

const site = `
devices:
  fridge: { topic: zigbee2mqtt/fridge, profile: zigbee2mqtt }
rules:
  fridge-warm:
    when: { topic: waypost/reading/+, where: "device like 'fridge%' and temperature > 8" }
    for: 1s
    per: device
    publish: { topic: alarm/fridge, payload: "{device} is at {temperature} °C" }
  unanswered-call:
    sequence: [{ topic: call }, { not: { topic: answer } }]
    within: 3s
    per: room
  too-close:
    near: [forklift-*, badge-*]
    distance: 3m
`

test('rules that last, that wait for an answer and that measure distance take inputs at different gateways', async () => {
  const [hall, lounge, stairs] = await startMesh('hall', 'lounge', 'stairs')
  writeFileSync(join(hall.folder, 'rules.yaml'), site)
  expect(await command(hall, 'site', 'import', join(hall.folder, 'rules.yaml'))).toMatchObject({ code: 0 })
  const desk = await stockClient(hall.url)
  await desk.subscribeAsync(['waypost/event/#', 'alarm/#'], { qos: 1 })
  const [forklift, badge] = [
    await stockClient(lounge.url, { clientId: 'forklift-1' }),
    await stockClient(stairs.url, { clientId: 'badge-7' }),
  ]
  const say = (client, topic, body) => client.publishAsync(topic, JSON.stringify(body), { qos: 1 })
  const states = (rule) => desk.bodies(`event/${rule}`).map(({ key, state }) => [key, state])

  await say(forklift, 'zigbee2mqtt/fridge', { temperature: 9.5 })
  for (const room of [12, 14]) await say(forklift, 'call', { room })
  await say(badge, 'answer', { room: 12 })
  await say(forklift, '$me/location', { lat: 51.5, lon: 0 })
  await say(badge, '$me/location', { lat: 51.50002, lon: 0 })
  await eventually(() => expect(desk.texts('alarm/fridge')).toEqual(['fridge is at 9.5 °C']))
  await eventually(() => expect(states('too-close')).toHaveLength(1))
  await say(badge, 'zigbee2mqtt/fridge', { temperature: 4 })
  await say(badge, '$me/location', { lat: 51.501, lon: 0 })

  const pair = ['forklift-1', 'badge-7']
  await eventually(() =>
    expect(states('too-close')).toEqual([
      [pair, 'raised'],
      [pair, 'cleared'],
    ]),
  )
  await eventually(() =>
    expect(states('fridge-warm')).toEqual([
      ['fridge', 'raised'],
      ['fridge', 'cleared'],
    ]),
  )
  await eventually(() => expect(states('unanswered-call')).toEqual([[14, undefined]]))
})
