import type { AdapterStatus } from '../../../adapters/adapter.ts'
import type { Config } from '../../config/load-config.ts'
import type { BackboneFigures } from '../../overlay/backbone/backbone.ts'
import type { LinkFigures } from '../../overlay/overlay.ts'
import type { Machine } from './machine.ts'

export interface Examination {
  config: Config
  machine: Machine
  /** Absent unless the gateway is running. Its hardware is then left alone, and its own health report is used. */
  health?: {
    adapters?: Record<string, AdapterStatus>
    links?: LinkFigures[]
    backbone?: BackboneFigures
    relaying?: [string, string][]
    cutOffFrom?: string[]
    siteProblems?: string[]
    siteWarnings?: string[]
    consoleFailed?: boolean
    diskProblem?: string
    storeDamage?: unknown
  }
}
