import { RECEIVER_PREFIX } from '../../devices/receivers/receiver-statuses.ts'
import { escapeLevel } from '../../filters/topic.ts'
import { problemsOfHealth } from '../health-problems.ts'
import { type Call, noInput, route } from '../route.ts'
import { type ShownGateway, shownGateways } from './gateways.ts'

const MAX_NAMED = 200

export interface Trouble {
  kind: 'gateway' | 'van' | 'radio' | 'silent' | 'key' | 'battery' | 'health' | 'rule' | 'locating'
  name: string
  /** When it was last heard. */
  since?: string | null | undefined
  text?: string | undefined
  place?: string | null | undefined
  /** How many devices are silent because of it. */
  silences?: number | undefined
}

export interface Overview {
  troubles: Trouble[]
  /** Beyond those listed. */
  moreTroubles: number
  counts: Record<'gateways' | 'radios' | 'devices', { working: number; all: number }>
  /** For admins: which of the first steps have been taken. */
  steps?: Record<'timeZone' | 'places' | 'radios' | 'devices' | 'handsets' | 'rules', boolean>
}

async function overview(call: Call): Promise<Overview> {
  const { core, mayRead, visitor } = call
  const { registry, devices, tracker } = core
  const gateways = (await shownGateways(call)).filter(({ state }) => state !== 'removed')
  const radios = devices.receivers.statuses
    .list()
    .filter((each) => mayRead(RECEIVER_PREFIX + escapeLevel(each.receiver)))
  const readable = new Set(
    [...registry.all('devices').keys()].filter((name) => mayRead(`waypost/device/${escapeLevel(name)}`)),
  )
  const statuses = [...readable].map((name) => devices.statuses.statusOf(name))
  const placeOf = (device: string): string | undefined =>
    call.mayRead(`waypost/location/${escapeLevel(device)}`) ? tracker.lastLocation(device)?.place : undefined
  const deadRadios = radios.filter(({ problem }) => problem)
  const isExplained = (radio: string | undefined): boolean => deadRadios.some(({ receiver }) => receiver === radio)
  const lost = gateways.filter(({ state }) => state === 'unlinked')
  const troubles: Trouble[] = [
    ...lost.map(({ name, role, since }): Trouble => ({ kind: role === 'child' ? 'van' : 'gateway', name, since })),
    ...troublesOfHealth(gateways),
    ...deadRadios.map(({ receiver: name, problem: text, lastSeen: since, place }): Trouble => {
      const silences = statuses.filter(({ receiverOffline }) => receiverOffline === name).length
      return { kind: 'radio', name, text, since, place, silences }
    }),
    ...devices.keyProblems
      .list()
      .flatMap(({ device: name, key }): Trouble[] => (readable.has(name) ? [{ kind: 'key', name, text: key }] : [])),
    ...statuses
      .filter(({ online, asleep, receiverOffline }) => !online && !asleep && !isExplained(receiverOffline))
      .map(({ device: name, lastSeen: since }): Trouble => ({ kind: 'silent', name, since, place: placeOf(name) })),
    ...statuses
      .filter(({ lowBattery }) => lowBattery)
      .map(({ device: name }): Trouble => ({ kind: 'battery', name, place: placeOf(name) })),
    ...(visitor.role === 'admin' ? tracker.advice() : []).flatMap(({ level, receivers: [name], message }): Trouble[] =>
      level === 'warning' && name !== undefined ? [{ kind: 'locating', name, text: message }] : [],
    ),
  ]
  return {
    troubles: troubles.slice(0, MAX_NAMED),
    moreTroubles: Math.max(0, troubles.length - MAX_NAMED),
    counts: {
      gateways: { working: gateways.length - lost.length, all: gateways.length },
      radios: { working: radios.filter(({ online }) => online).length, all: radios.length },
      devices: { working: statuses.filter(({ online, asleep }) => online || asleep).length, all: statuses.length },
    },
    ...(visitor.role === 'admin' && { steps: stepsTaken(call) }),
  }
}

/** Every member reports what is wrong with the site, and once is enough. */
function troublesOfHealth(gateways: readonly ShownGateway[]): Trouble[] {
  const troubles = gateways.flatMap(({ name, health }) =>
    (health ? problemsOfHealth(name, health) : []).map((text): [string, Trouble] => {
      const rule = /^rules\.(.+)\.alert: step \d+ can reach nobody/.exec(text)?.[1]
      if (rule !== undefined) return [`rule ${rule}`, { kind: 'rule', name: rule }]
      return [health?.siteProblems?.includes(text) ? text : `${name} ${text}`, { kind: 'health', name, text }]
    }),
  )
  return [...new Map(troubles).values()]
}

function stepsTaken({ core: { registry, rules } }: Call): NonNullable<Overview['steps']> {
  return {
    timeZone: registry.get('timeZone', 'site') !== undefined,
    places: registry.count('places') > 0,
    radios: [...registry.all('receivers').values()].some(({ place }) => place !== undefined),
    devices: registry.count('devices') > 0,
    handsets:
      rules.alerts.listeners.all().length > 0 ||
      [...registry.all('users').values()].some(({ role }) => role === 'handset'),
    rules: registry.count('rules') > 0,
  }
}

export const overviewRoute = route('GET /api/overview', { for: 'user' }, noInput, overview)
