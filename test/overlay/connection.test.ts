import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { expect, onTestFinished, test, vi } from 'vitest'
import { Connection, MAX_BACKLOG_BYTES } from '../../gateway/transport/connection.ts'
import { FrameReader, frameHeader } from '../../gateway/transport/frames.ts'
import { eventually } from '../support/gateway-process.ts'

/** The far end reads nothing until it is resumed. */
async function pair() {
  const server = createServer({ pauseOnConnect: true })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const near = connect(server.address().port, '127.0.0.1')
  const [far] = await once(server, 'connection')
  server.close()
  onTestFinished(() => void [near.destroy(), far.destroy()])
  return { connection: new Connection(near), near, far: far.on('error', () => {}) }
}

test('frames are found however the stream is cut', () => {
  const bodies = ['', 'one', 'x'.repeat(300)]
  const stream = Buffer.concat(bodies.flatMap((body) => [frameHeader(1, body.length), Buffer.from(body)]))
  for (let size = 1; size <= stream.length; size++) {
    const reader = new FrameReader()
    const found = []
    for (let at = 0; at < stream.length; at += size) {
      reader.push(stream.subarray(at, at + size))
      for (let frame = reader.next(); frame; frame = reader.next()) found.push(frame.body.toString())
    }
    expect(found).toEqual(bodies)
  }
})

test("a turn's messages go in one write, and a full connection says when it has drained", async () => {
  const { connection, near, far } = await pair()
  const write = vi.spyOn(near, 'write')
  connection.events = { drained: vi.fn() }
  for (let count = 0; count < 20; count++) connection.message(new Uint8Array(1 << 20))
  expect(connection.writable).toBe(false)
  far.resume()
  await eventually(() => expect(connection.events.drained).toHaveBeenCalledOnce())
  expect(connection.writable).toBe(true)
  expect(write).toHaveBeenCalledOnce()
})

test('a connection whose backlog passes the bound is closed', async () => {
  const { connection } = await pair()
  const ended = new Promise((resolve) => connection.onEnd(resolve))
  const message = new Uint8Array(1 << 20)
  for (let bytes = 0; bytes <= MAX_BACKLOG_BYTES; bytes += message.length) connection.message(message)
  expect((await ended).reason).toContain('64 MB is waiting')
})
