import type { AdapterStatus } from '../../../adapters/adapter.ts'
import type { PublicAuthority } from '../../admin/certificate-requests.ts'
import type { ListedGateway } from '../../admin/gateways/gateway-list.ts'
import type { Config } from '../../config/load-config.ts'
import type { KeyProblem } from '../../devices/decoding/key-problems.ts'
import type { ListedReceiver } from '../../devices/receivers/receiver-statuses.ts'
import type { BackboneFigures } from '../../overlay/backbone/backbone.ts'
import type { LocatingAdvice } from '../../tracking/calibration/advice.ts'
import type { CopyHealth } from '../status/overlay-problems.ts'
import type { Machine } from './machine.ts'

export interface Examination {
  config: Config
  machine: Machine
  /** Absent unless the gateway is running. Its hardware is then left alone, and its own health report is used. */
  health?: CopyHealth & {
    adapters?: Record<string, AdapterStatus>
    backbone?: BackboneFigures
    relaying?: [string, string][]
    cutOffFrom?: string[]
    siteProblems?: string[]
    passedOver?: string[]
    siteWarnings?: string[]
    consoleFailed?: boolean
    diskProblem?: string
    storeDamage?: unknown
  }
  /** As the running gateway knows them. */
  gateways?: ListedGateway[]
  receivers?: ListedReceiver[]
  locating?: LocatingAdvice[]
  keyProblems?: KeyProblem[]
  authority?: PublicAuthority | null
}
