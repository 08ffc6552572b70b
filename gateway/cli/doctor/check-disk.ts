import { accessSync, constants, existsSync, readdirSync, realpathSync, statSync } from 'node:fs'
import { dirname, join } from 'node:path'
import type { Examination } from './examination.ts'
import { type Finding, ok, problem, warning } from './finding.ts'
import type { Machine } from './machine.ts'

const MIN_FREE_BYTES = 50e6
const MAKE_ROOM = 'Free some space (sudo journalctl --vacuum-size=50M; sudo apt clean), or lower history.size.'
const CHECK_CARD = 'Look for disk errors with "sudo dmesg". Replace a failing card.'

export async function checkDisk({ config, machine, health }: Examination): Promise<Finding[]> {
  // The gateway makes its folder, in the nearest one that exists.
  let folder = config.data
  while (!existsSync(folder)) folder = dirname(folder)
  const findings = [checkAccess(config.data, folder, machine)]

  const freeBytes = machine.freeBytes(folder)
  const free = `${Math.floor(freeBytes / 1e6)} MB are free for ${config.data}`
  if (freeBytes < MIN_FREE_BYTES) findings.push(problem('disk', `Only ${free}.`, MAKE_ROOM))
  else if (freeBytes < config.history.sizeBytes)
    findings.push(warning('disk', `${free}, less than history.size.`, MAKE_ROOM))
  else findings.push(ok('disk', `${free}.`))

  if (fileSystemOf(folder, machine) === 'tmpfs') {
    findings.push(
      warning('disk', `${config.data} is in memory: a power cut loses it.`, 'Set "data" to a folder on disk.'),
    )
  }
  if (health?.diskProblem) {
    findings.push(problem('disk', `The gateway cannot write: ${health.diskProblem}`, `${MAKE_ROOM} ${CHECK_CARD}`))
  }
  if (health?.storeDamage !== undefined) {
    findings.push(warning('disk', `The data folder was damaged: ${JSON.stringify(health.storeDamage)}`, CHECK_CARD))
  }
  return findings
}

function checkAccess(data: string, nearest: string, machine: Machine): Finding {
  const { user } = machine
  let path = nearest
  try {
    if (!statSync(nearest).isDirectory()) return problem('disk', `${nearest} is not a folder.`, 'Correct "data".')
    accessSync(nearest, constants.W_OK | constants.X_OK)
    for (const entry of nearest === data ? readdirSync(data, { withFileTypes: true }) : []) {
      path = join(data, entry.name)
      if (entry.isFile() && existsSync(path)) accessSync(path, constants.R_OK | constants.W_OK)
    }
    return ok('permissions', `${user} may write to ${data}.`)
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EROFS') return problem('disk', `${path} is read-only.`, CHECK_CARD)
    const mend = nearest === data ? `sudo chown -R ${user}: ${data}` : `sudo install -d -m 700 -o ${user} ${data}`
    return problem('permissions', `${user} may not write to ${path}.`, `If the gateway runs as ${user}: ${mend}`)
  }
}

function fileSystemOf(folder: string, machine: Machine): string | undefined {
  const path = `${realpathSync(folder)}/`
  const mounts = machine.read('proc/self/mounts').split('\n')
  return mounts
    .map((line) => line.split(' '))
    .map(([, point = '', type]) => ({ point: point.replaceAll('\\040', ' ').replace(/\/?$/, '/'), type }))
    .filter(({ point }) => path.startsWith(point))
    .sort((a, b) => a.point.length - b.point.length)
    .at(-1)?.type
}
