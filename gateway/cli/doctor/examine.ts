import type { PublicAuthority } from '../../admin/certificate-requests.ts'
import type { Status } from '../../admin/status-requests.ts'
import { askRunningGateway, NoGatewayError } from '../ask-gateway.ts'
import { checkAuthority } from './check-authority.ts'
import { checkClock } from './check-clock.ts'
import { checkConfig } from './check-config.ts'
import { checkDisk } from './check-disk.ts'
import { checkKeys } from './check-keys.ts'
import { checkLocating } from './check-locating.ts'
import { checkPeers } from './check-peers.ts'
import { checkPorts } from './check-ports.ts'
import { checkRadio } from './check-radio.ts'
import { checkReceivers } from './check-receivers.ts'
import { checkSerialPorts } from './check-serial-ports.ts'
import { checkSite } from './check-site.ts'
import type { Examination } from './examination.ts'
import { type Finding, ok, problem, warning } from './finding.ts'
import type { Machine } from './machine.ts'

/** Runs every check, and changes nothing. */
export async function examine(file: string | undefined, machine: Machine): Promise<Finding[]> {
  const { config, findings } = checkConfig(file, machine)
  if (!config) return findings
  const examination: Examination = { config, machine }
  try {
    const { version, health, gateways, receivers, locating, devices } = await askRunningGateway<Status>(
      config,
      'status',
    )
    examination.health = health
    examination.gateways = gateways
    examination.receivers = receivers
    examination.locating = locating
    examination.keyProblems = devices.keyProblems
    examination.authority = await askRunningGateway<PublicAuthority | null>(config, 'certificate show')
    findings.push(ok('gateway', `"${config.name}" is running Waypost ${version}.`))
  } catch (error) {
    findings.push(
      error instanceof NoGatewayError
        ? warning('gateway', 'It is not running.', 'sudo systemctl start waypost, or waypost run')
        : problem(
            'gateway',
            `It cannot be asked: ${(error as Error).message}`,
            "Run this as the gateway's user. If it still fails: sudo systemctl restart waypost",
          ),
    )
  }
  const checks = [
    checkSite,
    checkAuthority,
    checkRadio,
    checkReceivers,
    checkLocating,
    checkKeys,
    checkSerialPorts,
    checkClock,
    checkDisk,
    checkPorts,
    checkPeers,
  ]
  return [...findings, ...(await Promise.all(checks.map((check) => check(examination)))).flat()]
}
