import { expect, onTestFinished, test } from 'vitest'
import { startBle } from '../../adapters/ble/start-ble.ts'
import { adapterHost } from '../support/adapter-host.ts'
import { emulatedKernel } from '../support/emulated-kernel.ts'
import { gattBadge } from '../support/gatt-badge.ts'

const address = 'c4:7c:8d:6a:10:07'

async function nearBadge(traits = {}, behaviour = {}) {
  const badge = gattBadge(address, traits)
  const kernel = emulatedKernel({ ...behaviour, badge })
  const host = adapterHost()
  const adapter = startBle({ driver: 'hci' }, host, kernel)
  onTestFinished(adapter.stop)
  await host.pass(1000)
  /** Gives the result or the error's message, after as long as a command waits. */
  async function outcome(promise) {
    let result = 'still waiting'
    promise.then(
      (value) => (result = value),
      (error) => (result = error.message),
    )
    for (let second = 0; second < 28; second++) {
      await host.pass(1000)
      if (!traits.away) kernel.advertise({ address, rssi: -60, data: '020106', connectable: !traits.beacon })
    }
    return result
  }
  const { controller } = kernel
  const idle = () => controller.isScanning() && !controller.state.connected && !controller.filtersDuplicates()
  return { badge, adapter, host, outcome, idle }
}

test.each([{}, { extended: true }, { oneRole: true }, { kernelTriesFirst: true }])(
  'a badge is rung and its battery read: %j',
  async (kind) => {
    const { badge, adapter, host, outcome, idle } = await nearBadge({}, kind)
    expect(await outcome(adapter.ring(address, 5000))).toBeUndefined()
    expect(badge.alerts).toEqual([2, 0])
    expect(await outcome(adapter.readBatteryPercent(address))).toBe(87)
    expect(idle()).toBe(true)
    expect(host.log.warn).toEqual([])
  },
)

test.each([
  [{ away: true }, 'it was not heard within 6 s'],
  [{ beacon: true }, 'it only broadcasts'],
  [{ ignoresConnections: true }, 'it did not accept a connection'],
  [{ mute: true }, 'it stopped answering'],
  [{ hangsUp: true }, 'it dropped the connection'],
  [{ lacks: 0x180f }, 'it has no Battery service'],
  [{ needsBond: true }, 'that it is bonded with'],
  [{ battery: 255 }, 'its battery level is 255'],
])('a badge that is %j gives its cause in time, and the scan goes on', async (traits, cause) => {
  const { adapter, host, outcome, idle } = await nearBadge(traits)
  expect(await outcome(adapter.readBatteryPercent(address))).toContain(cause)
  expect(idle()).toBe(true)
  expect(host.log.warn).toEqual([])
})

test('a second request is refused while one is under way, and stopping ends the first', async () => {
  const { adapter, host } = await nearBadge()
  const first = expect(adapter.ring(address, 1000)).rejects.toThrow('the radio was lost')
  await expect(adapter.ring(address, 1000)).rejects.toThrow('busy')
  await host.pass(1000)
  await adapter.stop()
  await first
  expect(host.timers.size).toBe(0)
})
