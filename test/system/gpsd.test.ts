import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:net'
import { expect, onTestFinished, test, vi } from 'vitest'
import { startGps } from '../../adapters/gps/start-gps.ts'
import { adapterHost } from '../support/adapter-host.ts'
import { eventually, startGateway } from '../support/gateway-process.ts'
import { gga, nmea, rmc } from '../support/nmea.ts'
import { serialPty } from '../support/serial-pty.ts'
import { expectLog } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'

const until = (condition) => vi.waitUntil(condition, { timeout: 30_000, interval: 10 })

async function listening(onConnection) {
  const server = createServer(onConnection).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => void server.close())
  return server
}

/** A receiver that reports a new second every 50 ms. */
async function receiver(date) {
  const pty = serialPty()
  await pty.plugIn()
  let second = 0
  const talking = setInterval(() => {
    const time = new Date(Date.UTC(2025, 0, 1, 12, 0, second++)).toISOString().slice(11, 19).replaceAll(':', '')
    void pty.write(nmea(gga(time), rmc(time, { date }), `GPGST,${time},1.0,4.0,3.0,0.0,3.0,4.0,5.0`))
  }, 50)
  onTestFinished(() => clearInterval(talking) ?? pty.close())
  return pty
}

async function positionOf(gateway) {
  const client = await stockClient(gateway.url)
  await client.subscribeAsync('waypost/location/hall')
  return () => client.bodies('waypost/location/hall').at(-1)
}

test("a gateway waits for Debian's gpsd, takes its position from it, and follows it through a restart", async () => {
  const server = await listening()
  const { port } = server.address()
  await once(server.close(), 'close')
  const gateway = await startGateway({ config: { adapters: { gps: { gpsd: `127.0.0.1:${port}` } } } })
  const position = await positionOf(gateway)
  await expectLog(gateway, `there is no gpsd at 127.0.0.1:${port}`)

  for (const start of [1, 2]) {
    const { path } = await receiver()
    // gpsd writes to shared memory that the machine's time server may read, so it gets a namespace of its own.
    const command = ['--user', '--ipc', '/usr/sbin/gpsd', '-N', '-n', '-b', '-S', String(port), path]
    const gpsd = spawn('unshare', command, { stdio: 'ignore' })
    onTestFinished(() => void gpsd.kill())
    await once(gpsd, 'spawn')
    await eventually(() => expect(gateway.log.split('reading gpsd').length - 1, gateway.log).toBe(start))
    await eventually(() => expect(position()).toMatchObject({ lat: 51.5, lon: -0.125, source: 'gps' }))
    gpsd.kill()
    await once(gpsd, 'exit')
  }
})

test('a receiver whose date is 1,024 weeks early still places the gateway, as of now', async () => {
  const { path } = await receiver('170506')
  const startedMs = Date.now()
  const position = await positionOf(await startGateway({ config: { adapters: { gps: { port: path } } } }))
  await eventually(() => expect(position()).toMatchObject({ lat: 51.5, accuracy: 5 }))
  expect(Date.parse(position().time)).toBeGreaterThanOrEqual(startedMs)
})

test('reports without a fix, repeated, of another receiver or malformed give nothing, and silence is noticed', async () => {
  const fix = { class: 'TPV', device: 'a', mode: 3, time: '2025-12-31T12:00:00.000Z', lat: 51.5, lon: -0.125, eph: 19 }
  const reports = [
    { ...fix, mode: 1 },
    { ...fix, lat: 0, lon: 0 },
    { ...fix, lat: 91 },
    fix,
    fix,
    { ...fix, device: 'b', lat: 10 },
    'x'.repeat(200_000),
    { class: 'SKY', device: 'a', hdop: 1.2 },
    { ...fix, lat: 52, speed: 2, track: 90, altMSL: 35 },
    { class: 'GST', device: 'a', lat: 3, lon: 4 },
    { ...fix, lat: 53 },
  ]
  const server = await listening((socket) =>
    socket
      .on('error', () => {})
      .resume()
      .write(reports.map((report) => `${JSON.stringify(report)}\r\n`).join('')),
  )
  const host = adapterHost()
  const adapter = startGps({ gpsd: { host: '127.0.0.1', port: server.address().port } }, host)
  onTestFinished(adapter.stop)
  await until(() => host.fixes.length >= 3)
  expect(host.fixes).toMatchObject([
    { lat: 51.5, accuracy: 19 },
    { lat: 52, accuracy: 6, speed: 2, course: 90, altitude: 35 },
    { lat: 53, accuracy: 5 },
  ])
  expect(adapter.status().malformed).toBe(2)
  await host.pass(20_000)
  expect(adapter.status().problem).toContain('does not answer')
})
