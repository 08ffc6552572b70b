import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import mqtt, { type MqttClient } from 'mqtt'
import { BADGE, gatewayFor, gatewayNames, placeOf } from './care-home.ts'
import { DemoMesh, type Ports } from './demo-mesh.ts'
import { Handset } from './handset.ts'
import { consoleLine, introduction } from './introduction.ts'
import { SimulatedHardware } from './simulated-hardware.ts'
import { playStory } from './story.ts'

export async function demo(ports: Ports): Promise<void> {
  const signal = interruption()
  const folder = mkdtempSync(join(tmpdir(), 'waypost-demo-'))
  const mesh = new DemoMesh(folder)
  try {
    await mesh.start(ports, signal)
    await perform(mesh, signal)
  } catch (error) {
    if (!signal.aborted) throw error
  } finally {
    await mesh.stop()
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

async function perform(mesh: DemoMesh, signal: AbortSignal): Promise<void> {
  const callButtons = new Map<string, MqttClient>()
  for (const name of gatewayNames) {
    callButtons.set(name, await mqtt.connectAsync(mesh.urlOf(name), { clientId: `call-buttons-${name}` }))
  }
  const hardware = new SimulatedHardware((receiver, heard) => mesh.hear(receiver, heard))
  // Anybody may publish to the handset, so control characters are kept from the terminal.
  const handset = new Handset((topic, text) => print(`    handset <- ${topic} ${text}`.replace(/\p{Cc}/gu, '\uFFFD')))
  print(introduction(mesh))
  try {
    await playStory({
      hardware,
      handset,
      urlOf: (name) => mesh.urlOf(name),
      isBadgeIn: (room) => mesh.allLocate(BADGE.name, placeOf(room)),
      publish: async (room, topic, text) => callButtons.get(gatewayFor(room))?.publishAsync(topic, text, { qos: 1 }),
      narrate: print,
      reminder: consoleLine(mesh),
      signal,
    })
  } finally {
    hardware.stop()
    await Promise.all([handset.dropOut(), ...[...callButtons.values()].map((client) => client.endAsync(true))])
  }
}

function print(line: string): void {
  process.stdout.write(`${line}\n`)
}
