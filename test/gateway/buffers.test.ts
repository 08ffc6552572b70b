import { expect, test } from 'vitest'
import { eventually } from '../support/gateway-process.ts'
import { handset, loggedDrops, numbers, publishAll, withHandsetAway } from './away-handset.ts'

test.each([
  // Each message counts for its topic and its payload: 8 bytes.
  ['messages', { messages: 30 }],
  ['size', { size: '245B' }],
])('buffers.%s keeps exactly the newest and reports the rest', async (cause, buffers) => {
  const { gateway, sensor, reported } = await withHandsetAway({ buffers })
  await publishAll(sensor, 'door', numbers(1000, 100))
  await reported(70)
  expect(sensor.bodies('/hall').at(-1).gaps.last).toMatchObject({ client: 'handset', cause })
  await eventually(() => expect(gateway.log).toMatch(new RegExp(`gap for client "handset".*buffers.${cause}`)))

  await gateway.stop()
  expect(loggedDrops(gateway)).toBe(70)
  await gateway.start({ buffers: {} })
  const back = await handset(gateway)
  await back.caughtUp()
  expect(back.texts('door')).toEqual(numbers(1070, 30))
  expect(back.bodies('$me/notices')).toMatchObject([{ type: 'gap', cause, count: 70 }])
})
