import { spawn } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { type Broker, freePort, needProgram, scratchFolder, startWaypost } from './brokers.ts'
import { hciController } from './emulated-radio.js'
import { printTable } from './table.ts'

const SETTLE_SECONDS = 20
const MEASURED_SECONDS = 40
const PASSERS_BY = 10

/** A gateway with nothing to tell: its radio hears only strangers, its GPS has no fix, and nobody looks at its console. */
export async function benchmarkIdle(): Promise<void> {
  console.log(
    `  A BLE radio that hears ${PASSERS_BY} advertisements a second, a GPS receiver and the console; ${MEASURED_SECONDS} s.`,
  )
  mkdirSync(scratchFolder, { recursive: true })
  const folder = mkdtempSync(join(scratchFolder, 'idle-'))
  const [radio, gps] = [await serialLine(join(folder, 'radio')), await serialLine(join(folder, 'gps'))]
  const controller = hciController(radio.write)
  radio.onData((bytes) => controller.receive(bytes))
  let count = 0
  const timer = setInterval(() => {
    const address = `5a:11:22:33:44:0${count++ % PASSERS_BY}`
    if (controller.isScanning())
      radio.write(controller.report({ address, rssi: -80, data: '02011a0aff4c001005031c0b4c89' }))
    if (count % PASSERS_BY === 0)
      gps.write(Buffer.from('$GPRMC,,V,,,,,,,,,,N*53\r\n$GPGGA,,,,,,0,00,99.99,,,,,,*48\r\n'))
  }, 1000 / PASSERS_BY)
  let gateway: Broker | undefined
  try {
    const adapters = { ble: { driver: 'uart', device: radio.path }, gps: { port: gps.path, baud: 9600 } }
    gateway = await startWaypost({ settings: { adapters, console: { listen: `127.0.0.1:${await freePort()}` } } })
    await sleep(SETTLE_SECONDS * 1000)
    const [cpuBefore, writtenBefore] = [gateway.cpuSeconds(), gateway.writtenBytes()]
    await sleep(MEASURED_SECONDS * 1000)
    if (!controller.isScanning()) throw new Error('the radio is not scanning')
    const share = (100 * (gateway.cpuSeconds() - cpuBefore)) / MEASURED_SECONDS
    printTable([
      ['resident MB', '% of one core', 'bytes written'],
      [gateway.residentMb().toFixed(0), share.toFixed(2), String(gateway.writtenBytes() - writtenBefore)],
    ])
  } finally {
    clearInterval(timer)
    await gateway?.stop()
    for (const line of [radio, gps]) line.close()
    rmSync(folder, { recursive: true, force: true })
  }
}

interface SerialLine {
  path: string
  write(bytes: Buffer): void
  onData(listener: (bytes: Buffer) => void): void
  close(): void
}

async function serialLine(path: string): Promise<SerialLine> {
  const socat = spawn(needProgram('socat'), [`pty,raw,echo=0,link=${path}`, 'stdio'], {
    stdio: ['pipe', 'pipe', 'ignore'],
  })
  while (!existsSync(path) && socat.exitCode === null) await sleep(10)
  return {
    path,
    write: (bytes) => void socat.stdin.write(bytes),
    onData: (listener) => void socat.stdout.on('data', listener),
    close: () => void socat.kill(),
  }
}
