import { once } from 'node:events'
import { expect, test } from 'vitest'
import { foreignOrigin } from '../../gateway/endpoint/page-origin.ts'
import { connect, open, start } from './websocket-client.ts'

test('a packet may span frames, and pings are answered', async () => {
  const socket = await open((await start()).url, 'mqttv3.1')
  socket.ping('there?')
  expect(String((await once(socket, 'pong'))[0])).toBe('there?')
  for (const byte of connect) socket.send(Buffer.of(byte))
  expect([...(await once(socket, 'message'))[0]]).toEqual([0x20, 2, 0, 0])
})

test.each([
  [undefined, 'hall.example:80', false],
  ['http://localhost:9001', 'localhost:9001', false],
  ['https://127.0.0.1:9001', '127.0.0.1:9001', false],
  ['http://[::1]:9001', '[::1]:9001', false],
  ['http://localhost', 'localhost', false],
  ['https://localhost', 'localhost', true],
  ['http://localhost:3000', 'localhost:9001', true],
  ['http://rebound.example:9001', 'rebound.example:9001', true],
  ['http://127.0.0.1.example:9001', '127.0.0.1.example:9001', true],
  ['null', 'localhost:9001', true],
  ['', 'localhost:9001', true],
])('origin %j at host %j is foreign: %j', (origin, host, foreign) => {
  expect(foreignOrigin({ origin, host }, false)).toBe(foreign ? origin : undefined)
})
