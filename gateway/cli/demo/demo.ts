import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import mqtt from 'mqtt'
import type { RunningGateway } from '../running-gateway.ts'
import { BADGE } from './care-home.ts'
import { startDemoGateway } from './demo-gateway.ts'
import { Handset } from './handset.ts'
import { introduction } from './introduction.ts'
import { SimulatedHardware } from './simulated-hardware.ts'
import { playStory } from './story.ts'

export async function demo({ port }: { port: number }): Promise<void> {
  const signal = interruption()
  const folder = mkdtempSync(join(tmpdir(), 'waypost-demo-'))
  try {
    const gateway = await startDemoGateway(folder, 'hall', port)
    await perform(gateway, signal).finally(() => gateway.stop())
  } catch (error) {
    if (!signal.aborted) throw error
  } finally {
    rmSync(folder, { recursive: true, force: true })
  }
}

/** The handlers stay: under npm one Ctrl-C can arrive twice, and the second must not cut the tidying short. */
function interruption(): AbortSignal {
  const controller = new AbortController()
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => controller.abort())
  process.stdout.on('error', () => controller.abort())
  return controller.signal
}

async function perform({ core, urls }: RunningGateway, signal: AbortSignal): Promise<void> {
  const url = urls[0] as string
  const callButtons = await mqtt.connectAsync(url, { clientId: 'call-buttons' })
  const hardware = new SimulatedHardware((receiver, heard) => core.devices.hear(receiver, heard))
  // Anybody may publish to the handset, so control characters are kept from the terminal.
  const handset = new Handset((topic, text) => print(`    handset <- ${topic} ${text}`.replace(/\p{Cc}/gu, '\uFFFD')))
  print(introduction(url))
  try {
    await playStory({
      hardware,
      handset,
      urlIn: () => url,
      badgePlace: () => core.tracker.locate(BADGE.name)?.place,
      publish: (topic, text) => callButtons.publishAsync(topic, text, { qos: 1 }),
      narrate: print,
      signal,
    })
  } finally {
    hardware.stop()
    await Promise.all([handset.dropOut(), callButtons.endAsync(true)])
  }
}

function print(line: string): void {
  process.stdout.write(`${line}\n`)
}
