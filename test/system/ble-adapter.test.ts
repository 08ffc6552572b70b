import { createRequire } from 'node:module'
import { expect, onTestFinished, test, vi } from 'vitest'
import { startBle } from '../../adapters/ble/start-ble.ts'
import { adapterHost } from '../support/adapter-host.ts'
import { h4Controller } from '../support/h4-controller.ts'
import { serialPty } from '../support/serial-pty.ts'

const BADGE = { address: 'c4:7c:8d:6a:10:07', rssi: -61, data: '0201060716d2fc404547ff' }
const RESET_DONE = '040e0401030c00'
const until = (condition) => vi.waitUntil(condition, { timeout: 60_000, interval: 10 })

function start(device, host = adapterHost()) {
  const adapter = startBle({ driver: 'uart', device: device.path }, host)
  onTestFinished(() => adapter.stop().then(device.close))
  return { host, adapter, untilState: (state) => until(() => adapter.status().state === state) }
}

async function scanning(behaviour, host) {
  const controller = h4Controller(behaviour)
  await controller.plugIn()
  const started = start(controller, host)
  await started.untilState('running')
  return { controller, ...started }
}

test.each([{ extended: false }, { extended: true }, { extended: true, oneCommand: true }, { room: 3 }])(
  'every report is passed on as it was heard: %j',
  async (kind) => {
    const { controller, host } = await scanning(kind)
    const reports = [BADGE, BADGE, { ...BADGE, rssi: -90, data: '020106' }, { ...BADGE, data: '' }]
    await controller.advertise({ ...BADGE, rssi: 127 }, ...reports)
    await until(() => host.heard.length >= reports.length)

    expect(host.heard).toEqual(reports)
    expect(controller.filtersDuplicates()).toBe(false)
    expect(host.log.warn).toEqual([])
  },
)

test.each([{ extended: false }, { extended: true }])('scan responses are asked for and passed on: %j', async (kind) => {
  const { controller, host } = await scanning(kind)
  const response = { ...BADGE, data: '0409546167' }
  await controller.advertise(BADGE, { ...response, scanResponse: true })
  await until(() => host.heard.length >= 2)
  expect(controller.state.active).toBe(true)
  expect(host.heard).toEqual([BADGE, response])
})

test('chained reports are joined, and a chain that is cut short or too long gives only a signal strength', async () => {
  const { controller, host } = await scanning({ extended: true })
  const other = { ...BADGE, address: 'c0:00:00:00:00:02' }
  const part = (from, data) => ({ ...from, data, moreToCome: true })
  await controller.advertise(
    ...[part(BADGE, '0201'), part(other, 'aa'), part(BADGE, '060716d2'), { ...other, truncated: true }],
    { ...BADGE, data: 'fc404547ff' },
    ...Array(9).fill(part(other, '00'.repeat(200))),
    other,
    other,
  )
  await until(() => host.heard.length >= 4)
  expect(host.heard).toEqual([{ ...other, data: '' }, BADGE, { ...other, data: '' }, other])
})

test('a radio that is missing, plugged in, unplugged and plugged in again is logged once each time', async () => {
  const controller = h4Controller()
  const { host, untilState } = start(controller)
  for (const outage of [1, 2]) {
    await untilState('missing')
    for (let retries = 0; retries < 3; retries++) await host.retry()
    await until(() => host.timers.size === 1)
    expect(host.log.warn).toEqual(Array(outage).fill(expect.stringContaining(`${controller.path} is not plugged in`)))

    await controller.plugIn()
    await host.retry()
    await untilState('running')
    await controller.advertise(BADGE)
    await until(() => host.heard.length === outage)
    await controller.unplug()
    await host.pass(1000)
  }
})

test('a device that is not a controller is reported', async () => {
  let asked = false
  const mute = serialPty(() => {
    asked = true
  })
  await mute.plugIn()
  const { host, adapter } = start(mute)
  await until(() => asked)
  await host.pass(10_000)
  expect(adapter.status()).toMatchObject({ state: 'missing', problem: expect.stringContaining('does not answer') })
})

test('a controller that refuses to scan is reported', async () => {
  const controller = h4Controller({ refusesToScan: true })
  await controller.plugIn()
  const { host, untilState } = start(controller)
  await untilState('missing')
  expect(host.log).toMatchObject({ info: [], warn: [expect.stringContaining('refuses to scan (HCI status 0xc)')] })
})

test('malformed packets are reported once and harm nothing', async () => {
  const { controller, host, adapter } = await scanning()
  await controller.sendRaw(Buffer.from('040e0101'.repeat(3), 'hex'))
  await controller.advertise(BADGE)
  await until(() => host.heard.length > 0)

  expect(host.log.warn).toEqual([expect.stringContaining('malformed packet')])
  expect(adapter.status()).toMatchObject({ state: 'running', malformed: 3, advertisements: 1 })
})

test('it takes no signals, and once stopped leaves the port free and no timer or exit handler', async () => {
  const handlers = (...events) => events.map((event) => process.listenerCount(event))
  const before = { signals: handlers('SIGINT', 'SIGTERM'), exit: handlers('exit') }
  const { controller, host, adapter } = await scanning()
  expect(handlers('SIGINT', 'SIGTERM')).toEqual(before.signals)
  await adapter.stop()
  expect(handlers('exit')).toEqual(before.exit)
  expect(host.timers.size).toBe(0)

  await startBle({ driver: 'uart', device: controller.path }, adapterHost()).stop()
  await start(controller).untilState('running')
})

test('a controller that first answers while its port is closing does not get it opened again', async () => {
  const driver = createRequire(import.meta.url).resolve('@stoprocent/bluetooth-hci-socket')
  const { prototype } = createRequire(driver)('serialport').SerialPort
  const { close } = prototype
  const opened = vi.spyOn(prototype, 'open')
  const closed = vi.spyOn(prototype, 'close').mockImplementationOnce(function (callback) {
    close.call(this, callback)
    this.emit('data', Buffer.from(RESET_DONE, 'hex'))
  })
  onTestFinished(() => vi.restoreAllMocks())
  const asked = vi.fn()
  const slow = serialPty(asked)
  await slow.plugIn()
  const { adapter } = start(slow)
  await until(() => asked.mock.calls.length > 0)
  await adapter.stop()

  expect(closed).toHaveBeenCalled()
  expect(opened).toHaveBeenCalledTimes(1)
})
