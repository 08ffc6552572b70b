import { closeSync, constants, openSync, realpathSync, statSync } from 'node:fs'
import { basename } from 'node:path'
import { isatty } from 'node:tty'
import type { AdapterStatus } from '../../../adapters/adapter.ts'
import type { Examination } from './examination.ts'
import { type Finding, ok, problem } from './finding.ts'
import type { Machine } from './machine.ts'

const STOP_OTHER = 'Stop that program. ModemManager and gpsd are the usual ones.'

export async function checkSerialPorts({ config, machine, health }: Examination): Promise<Finding[]> {
  const { ble, gps } = config.adapters
  const ports = { ble: ble?.device?.startsWith('/') ? ble.device : undefined, gps: gps?.gpsd ? undefined : gps?.port }
  const findings = Object.entries(ports).flatMap(([adapter, path]) =>
    path ? [checkPort(path, health?.adapters?.[adapter], machine)] : [],
  )
  const gpsdProblem = gps?.gpsd && health?.adapters?.gps?.problem
  if (gpsdProblem) findings.push(problem('serial', gpsdProblem, 'Start gpsd, and check DEVICES in /etc/default/gpsd.'))
  return findings.length > 0 ? findings : [ok('serial', 'No port is configured.')]
}

function checkPort(path: string, status: AdapterStatus | undefined, machine: Machine): Finding {
  if (status?.state === 'running') return ok('serial', `The gateway is reading ${path}.`)
  const known = machine.list('dev/serial/by-id').map((name) => `/dev/serial/by-id/${name}`)
  const choose = known.length > 0 ? `name one of: ${known.join(', ')}` : 'correct the path.'
  const notSerial = problem('serial', `${path} is not a serial port.`, `In waypost.yaml, ${choose}`)
  let gid: number | undefined
  try {
    const stats = statSync(path)
    gid = stats.gid
    if (!stats.isCharacterDevice()) return notSerial
    if (
      machine
        .read('sys/class/tty/console/active')
        .split(' ')
        .includes(basename(realpathSync(path)))
    ) {
      const fix = 'Turn off the login shell on the serial port (sudo raspi-config, Interface Options), and reboot.'
      return problem('serial', `${path} is the kernel's console.`, fix)
    }
    // A running gateway may have the port open, and has said what is wrong with it.
    if (status && !status.problem?.includes('no permission')) {
      if (!status.problem) return ok('serial', `The gateway is opening ${path}.`)
      const fix = status.problem.includes('in use') ? STOP_OTHER : 'Check the wiring, the baud rate and the firmware.'
      return problem('serial', status.problem, fix)
    }
    const holder = lockHolder(stats.dev, stats.ino, machine)
    if (holder) return problem('serial', `${path} is in use by ${holder}.`, STOP_OTHER)
    const descriptor = openSync(path, constants.O_RDWR | constants.O_NOCTTY | constants.O_NONBLOCK)
    const isTerminal = isatty(descriptor)
    closeSync(descriptor)
    if (!isTerminal) return notSerial
    if (!status?.problem) return ok('serial', `${path} can be opened.`)
    return problem('permissions', status.problem, "Add the gateway's user to the port's group, and restart it.")
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException
    if (code === 'ENOENT') return problem('serial', `${path} is not plugged in.`, `Plug it in, or ${choose}`)
    if (code === 'EBUSY') return problem('serial', `${path} is in use by another program.`, STOP_OTHER)
    if (code !== 'EACCES' && code !== 'EPERM') return problem('serial', message, 'Unplug it, and plug it in again.')
    const fix = gid
      ? `sudo usermod -aG ${machine.nameOf('group', gid)} ${machine.user}, and restart the gateway.`
      : 'Give the port to the group dialout, with a udev rule.'
    return problem('permissions', `${machine.user} may not open ${path}.`, fix)
  }
}

/** A line of /proc/locks has `pid major:minor:inode`, with the file system's device numbers in hex. */
function lockHolder(device: number, inode: number, machine: Machine): string | undefined {
  const hex = (value: number): string => value.toString(16).padStart(2, '0')
  const file = `${hex((device >>> 8) & 0xfff)}:${hex((device & 0xff) | ((device >>> 12) & 0xfff00))}:${inode}`
  const pid = new RegExp(` (\\d+) ${file} `).exec(machine.read('proc/locks'))?.[1]
  return pid && `${machine.read(`proc/${pid}/comm`) || 'another program'} (process ${pid})`
}
