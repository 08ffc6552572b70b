import { statSync } from 'node:fs'
import { join } from 'node:path'
import type { Examination } from './examination.ts'
import { type Finding, ok, problem, warning } from './finding.ts'

/** Waypost is younger than this. */
const EARLIEST_MS = Date.UTC(2025, 0)
const TOLERANCE_MS = 60_000
const FIX = 'sudo timedatectl set-ntp true. With no time server in reach, set the time and fit a clock battery.'

export async function checkClock({ config, machine }: Examination): Promise<Finding[]> {
  const writtenMs = lastWriteMs(config.data)
  const nowMs = machine.wallMs()
  const reads = `It reads ${new Date(nowMs).toISOString()}`
  if (nowMs < EARLIEST_MS) return [problem('clock', `${reads}, so it has not been set.`, FIX)]
  const synchronised = await machine.clockIsSynchronised()
  if (synchronised) return [ok('clock', `${reads}, and follows a time server.`)]
  if (nowMs < writtenMs - TOLERANCE_MS) {
    return [problem('clock', `${reads}, but data was written at ${new Date(writtenMs).toISOString()}.`, FIX)]
  }
  const server = synchronised === false ? 'follows no time server' : 'may not follow a time server'
  const battery = machine.list('sys/class/rtc').length > 0 ? '' : ' There is no hardware clock to outlast a power cut.'
  return [warning('clock', `${reads}, and ${server}.${battery}`, FIX)]
}

function lastWriteMs(folder: string): number {
  try {
    return statSync(join(folder, 'waypost.db')).mtimeMs
  } catch {
    return 0
  }
}
