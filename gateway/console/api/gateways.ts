import { escapeLevel } from '../../filters/topic.ts'
import type { KnownGateway } from '../host.ts'
import type { ReportedSession, Reports } from '../member-reports.ts'
import { type Call, noInput, route } from '../route.ts'

/** Members that answered have a report. */
export type ShownGateway = KnownGateway & Partial<Reports['gateway']>

export interface SiteSessions {
  sessions: ReportedSession[]
  total: number
  /** Members whose sessions are missing from the list. */
  unanswered: string[]
}

export function mayReadHealth({ mayRead }: Call, gateway: string): boolean {
  return mayRead(`waypost/gateway/${escapeLevel(gateway)}`)
}

async function gateways(call: Call): Promise<{ gateways: ShownGateway[] }> {
  const reports = await call.members.gather('gateway')
  const shown = call.gateways().filter(({ name }) => mayReadHealth(call, name))
  return {
    gateways: shown.map(({ name, role, state, address, backlog }) => ({
      ...{ name, role, state, address, backlog },
      ...(role === 'member' && reports.get(name)),
    })),
  }
}

async function sessions(call: Call): Promise<SiteSessions> {
  const reports = await call.members.gather('sessions')
  const members = call.gateways().filter(({ role, state }) => role === 'member' && state !== 'removed')
  return {
    sessions: [...reports.values()].flatMap((report) => report.sessions),
    total: [...reports.values()].reduce((sum, { total }) => sum + total, 0),
    unanswered: members.map(({ name }) => name).filter((name) => !reports.has(name)),
  }
}

export const gatewayRoutes = [
  route('GET /api/gateways', { for: 'user' }, noInput, gateways),
  route('GET /api/sessions', { for: 'admin' }, noInput, sessions),
]
