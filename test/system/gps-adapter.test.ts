import { execFileSync } from 'node:child_process'
import { closeSync, constants, openSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { expect, onTestFinished, test, vi } from 'vitest'
import { startGps } from '../../adapters/gps/start-gps.ts'
import { superviseSerialLine } from '../../adapters/serial-line.ts'
import { adapterHost } from '../support/adapter-host.ts'
import { gga, nmea, rmc } from '../support/nmea.ts'
import { serialPty } from '../support/serial-pty.ts'

const NO_FIX = nmea('GPRMC,,V,,,,,,,,,,N')
const until = (condition) => vi.waitUntil(condition, { timeout: 60_000, interval: 10 })

function start(port, baud = 9600) {
  const host = adapterHost()
  const adapter = startGps({ port, baud }, host)
  onTestFinished(adapter.stop)
  return { host, adapter }
}

function receiver() {
  const pty = serialPty()
  onTestFinished(pty.close)
  return pty
}

async function talkUntilRunning(pty, adapter) {
  await until(async () => {
    await pty.write(NO_FIX)
    return adapter.status().state === 'running'
  })
}

async function reading(baud) {
  const pty = receiver()
  await pty.plugIn()
  const started = start(pty.path, baud)
  await talkUntilRunning(pty, started.adapter)
  return { pty, ...started }
}

/** All that was sent has been read, so no sentence can arrive late and break the silence. */
async function fallenSilent(baud) {
  const started = await reading(baud)
  await started.pty.write(nmea(rmc('120000')) + NO_FIX)
  await until(() => started.host.fixes.length === 1)
  return started
}

test('a fix is given when the receiver pauses, and bad sentences are logged once', async () => {
  const { pty, host, adapter } = await reading()
  await pty.write(nmea(gga('120000'), rmc('120000')) + '$GPGGA,1*00\r\n'.repeat(20))
  await until(() => adapter.status().malformed === 20)
  await host.pass(300)

  expect(host.fixes).toMatchObject([{ time: '2025-12-31T12:00:00.000Z', lat: 51.5, lon: -0.125, accuracy: 6 }])
  expect(host.log.warn).toEqual([expect.stringContaining('GPGGA has checksum "00"')])
})

test('a receiver that is missing, plugged in, unplugged and plugged in again is logged once each time', async () => {
  const pty = receiver()
  const { host, adapter } = start(pty.path)
  for (const outage of [1, 2]) {
    await until(() => adapter.status().state === 'missing')
    for (let retries = 0; retries < 3; retries++) await host.retry()
    await until(() => host.timers.size === 1)
    expect(host.log.warn).toEqual(Array(outage).fill(expect.stringContaining(`${pty.path} is not plugged in`)))

    await pty.plugIn()
    await host.retry()
    await talkUntilRunning(pty, adapter)
    await pty.write(nmea(rmc(`12000${outage}`)) + NO_FIX)
    await until(() => host.fixes.length === outage)
    await pty.unplug()
    await host.pass(1000)
  }
})

test('a silent receiver is reported once, searched for at other rates, and read when it speaks', async () => {
  const { pty, host, adapter } = await fallenSilent('auto')
  const lineSpeed = () => execFileSync('stty', ['-F', pty.path, 'speed'], { encoding: 'utf8' }).trim()
  expect(lineSpeed()).toBe('9600')
  await until(() => host.pass(2500).then(() => adapter.status().state === 'missing'))
  await until(() => lineSpeed() === '4800')
  await host.pass(60_000)
  expect(host.log.warn).toEqual([expect.stringContaining('no NMEA sentences')])
  await talkUntilRunning(pty, adapter)
})

test('a port whose rate another program has changed is set up again after a long silence', async () => {
  const { pty, host, adapter } = await fallenSilent(9600)
  const stty = (setting) => execFileSync('stty', ['-F', pty.path, setting], { encoding: 'utf8' }).trim()
  stty('1200')
  await host.pass(120_000)
  await until(() => host.pass(1000).then(() => stty('speed') === '9600'))
  await talkUntilRunning(pty, adapter)
  expect(host.log.warn).toEqual([expect.stringContaining('no NMEA sentences')])
})

test('a port that another program holds is reported', async () => {
  const { pty } = await reading()
  const { adapter } = start(pty.path)
  expect(await until(() => adapter.status().problem)).toBe(`${pty.path} is in use by another program`)
})

test('a file that is not a serial port is reported', async () => {
  const { adapter } = start(fileURLToPath(import.meta.url))
  expect(await until(() => adapter.status().problem)).toContain('is not a serial port')
})

test('a hang-up is noticed even when serialport says nothing', async () => {
  const pty = receiver()
  await pty.plugIn()
  const fd = openSync(pty.path, constants.O_RDWR | constants.O_NOCTTY)
  onTestFinished(() => closeSync(fd))
  const { clock } = adapterHost()
  const lost = vi.fn()
  superviseSerialLine({ path: pty.path, isOpen: true, opening: false, port: { fd }, on() {} }, clock, lost)

  clock.advance(1000)
  expect(lost).not.toHaveBeenCalled()
  await pty.unplug()
  clock.advance(1000)
  expect(lost).toHaveBeenCalledWith(`${pty.path} is not plugged in`)
})
