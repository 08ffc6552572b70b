import { z } from 'zod'
import manifest from '../../package.json' with { type: 'json' }
import type { Core } from '../broker/core.ts'
import type { Figures } from '../broker/health.ts'
import type { ReportedSession } from '../console/member-reports.ts'
import type { KeyProblem } from '../devices/decoding/key-problems.ts'
import type { ListedReceiver } from '../devices/receivers/receiver-statuses.ts'
import type { ListedAlert } from '../rules/alerts/alert-list.ts'
import { Watches } from '../services/watches.ts'
import type { LocatingAdvice } from '../tracking/calibration/advice.ts'
import type { Control } from './control/control.ts'
import { type ListedGateway, listGateways } from './gateways/gateway-list.ts'

export interface Status {
  version: string
  health: Figures
  gateways: ListedGateway[]
  sessions: ReportedSession[]
  devices: {
    paired: number
    offline: string[]
    /** Those of `offline` whose silence a receiver's failure explains. */
    unheard: { device: string; receiver: string }[]
    lowBattery: string[]
    keyProblems: KeyProblem[]
  }
  receivers: ListedReceiver[]
  locating: LocatingAdvice[]
  alerts: ListedAlert[]
}

/** The sessions at this gateway, not the whole site's. */
export function listSessions({ sessions, name, tracker, rules }: Core): ReportedSession[] {
  return [...sessions.values()].map((session) => ({
    client: session.id,
    user: session.user,
    gateway: name,
    connected: session.connection !== undefined,
    persistent: session.persistent,
    subscriptions: [...session.subscriptions.values()].map(({ filter }) => filter.text),
    backlog: session.feed.backlog.messages + session.outbox.unfinished().length,
    place: tracker.whereIs(session)?.place,
    offDuty: rules.alerts.duty.isOn(session) ? undefined : true,
  }))
}

export function statusOf(core: Core): Status {
  const statuses = [...core.registry.all('devices').keys()].sort().map((name) => core.devices.statuses.statusOf(name))
  const receivers = core.devices.receivers.statuses.list()
  const known = new Set(receivers.map(({ receiver }) => receiver))
  const devices = {
    paired: statuses.length,
    offline: statuses.filter(({ online }) => !online).map(({ device }) => device),
    unheard: statuses.flatMap(({ device, receiverOffline: receiver }) =>
      receiver && known.has(receiver) ? { device, receiver } : [],
    ),
    lowBattery: statuses.filter(({ lowBattery }) => lowBattery).map(({ device }) => device),
    keyProblems: core.devices.keyProblems.list(),
  }
  const gateways = listGateways(core, undefined)
  return {
    version: manifest.version,
    health: core.health.figures(),
    gateways,
    sessions: listSessions(core),
    devices,
    receivers,
    locating: core.tracker.advice(),
    alerts: core.rules.alerts.list(),
  }
}

export function handleStatusRequests(control: Control, core: Core): void {
  const watches = new Watches(core)
  const byId = z.object({ id: z.string() })
  control.handle('status', z.object({}), () => statusOf(core), 'reads')
  control.handle('alerts', z.object({}), () => core.rules.alerts.list(), 'reads')
  control.handle(
    'watch.open',
    z.object({ filters: z.array(z.string()) }),
    ({ filters }) => watches.open(filters),
    'reads',
  )
  control.handle('watch.next', byId, ({ id }) => watches.next(id), 'reads')
  control.handle('watch.close', byId, ({ id }) => watches.close(id), 'reads')
}
