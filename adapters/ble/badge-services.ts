import type { Gatt } from './radio.ts'

const IMMEDIATE_ALERT = 0x1802
const ALERT_LEVEL = 0x2a06
const NO_ALERT = 0
const HIGH_ALERT = 2
const BATTERY_SERVICE = 0x180f
const BATTERY_LEVEL = 0x2a19

/** Stays connected until `pause` is over, since many badges fall silent when the link ends. */
export async function ring(gatt: Gatt, pause: () => Promise<void>): Promise<void> {
  const level = await gatt(IMMEDIATE_ALERT, ALERT_LEVEL)
  if (!level) throw new Error('it has no Immediate Alert service')
  await level.write(Uint8Array.of(HIGH_ALERT))
  await pause()
  // It has rung. Some hang up when their button is pressed to silence them.
  await level.write(Uint8Array.of(NO_ALERT)).catch(() => {})
}

export async function readBatteryPercent(gatt: Gatt): Promise<number> {
  const level = await gatt(BATTERY_SERVICE, BATTERY_LEVEL)
  if (!level) throw new Error('it has no Battery service')
  const [percent] = await level.read()
  if (percent === undefined || percent > 100)
    throw new Error(`its battery level is ${percent ?? 'empty'}, not 0 to 100`)
  return percent
}
