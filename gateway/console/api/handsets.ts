import { randomUUID } from 'node:crypto'
import { z } from 'zod'
import { generatePassword } from '../../auth/password-hash.ts'
import { quote } from '../../base/refusal.ts'
import { didYouMean, name } from '../../site/setting-schemas.ts'
import { HttpError } from '../reply.ts'
import { type Call, noInput, route } from '../route.ts'
import { BUTTON_PREFIX, type Ringing, ringing } from './handset-ringing.ts'
import { handsetServers } from './handset-servers.ts'

const newHandset = z.object({ name, replace: z.boolean().default(false) })

export interface ListedHandset extends Ringing {
  name: string
  connected: boolean
  gateway: string | undefined
  onDuty: boolean
  place: string | undefined
  /** The devices that it carries. */
  badges: string[]
  /** It subscribes to presses, and an alert tells it of them too. */
  ringsTwice: boolean
  inherited: boolean
}

export interface NewHandset extends Ringing {
  user: string
  password: string
}

async function handsets({ core, members }: Call): Promise<{ handsets: ListedHandset[] }> {
  const { registry, access, tracker, rules } = core
  const reported = [...(await members.gather('sessions')).values()].flatMap(({ sessions }) => sessions)
  const sessions = byUser(reported)
  // A member reports only so many sessions, and none while it is down.
  const listeners = byUser(rules.alerts.listeners.all())
  const carried = byUser([...registry.all('devices')].map(([name, { carriedBy }]) => ({ name, user: carriedBy })))
  const ringingOf = ringing(core)
  const users = [...registry.all('users')].filter(([, { role }]) => role === 'handset')
  return {
    handsets: users.map(([name, { inheritedBy }]) => {
      const own = sessions.get(name) ?? []
      const clients = [...own.map((each) => ({ ...each, id: each.client })), ...(listeners.get(name) ?? [])]
      const live = clients.find(({ connected }) => connected)
      const client = { id: (live ?? clients[0])?.id ?? name, user: name }
      const rings = ringingOf(name)
      const hearsPresses = own.some(({ subscriptions }) => subscriptions.some((each) => each.includes(BUTTON_PREFIX)))
      return {
        name,
        connected: live !== undefined,
        gateway: own.find(({ connected }) => connected)?.gateway,
        onDuty: rules.alerts.duty.isOn(client),
        place: tracker.locateClient(client)?.place,
        badges: access.names.of(client).flatMap((each) => carried.get(each)?.map((badge) => badge.name) ?? []),
        ...rings,
        ringsTwice: hearsPresses && rings.presses !== 'none',
        inherited: inheritedBy !== undefined,
      }
    }),
  }
}

function byUser<Item extends { user?: string | undefined }>(items: readonly Item[]): Map<string | undefined, Item[]> {
  const groups = new Map<string | undefined, Item[]>()
  for (const item of items) {
    if (!groups.get(item.user)?.push(item)) groups.set(item.user, [item])
  }
  return groups
}

function addHandset({ core, visitor }: Call, { name, replace }: z.output<typeof newHandset>): NewHandset {
  const { password, passwordHash } = generatePassword()
  const known = core.registry.get('users', name)
  if (known && (known.role !== 'handset' || known.inheritedBy !== undefined)) {
    throw new HttpError(409, `the user ${quote(name)} exists, and is not a handset of this site. Choose another name.`)
  }
  if (!known && replace) {
    const names = [...core.registry.all('users')].flatMap(([each, { role }]) => (role === 'handset' ? each : []))
    throw new HttpError(404, `there is no handset ${quote(name)} to replace.${didYouMean(name, names)}`)
  }
  if (known && !replace) {
    throw new HttpError(409, `the handset ${quote(name)} exists. Replacing it shuts out the phone that it is on now.`)
  }
  core.registry.set('users', name, { role: 'handset', ids: [], incarnation: randomUUID(), ...known, passwordHash })
  core.logger.info(`User ${quote(visitor.user)} set up the handset ${quote(name)}.`)
  return { user: name, password, ...ringing(core)(name) }
}

export const handsetRoutes = [
  route('GET /api/handsets/servers', { for: 'admin' }, noInput, handsetServers),
  route('GET /api/handsets', { for: 'admin' }, noInput, handsets),
  route('POST /api/handsets', { for: 'admin', saves: true }, newHandset, addHandset),
]
