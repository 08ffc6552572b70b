import { randomUUID } from 'node:crypto'
import { z } from 'zod'
import { isPasswordHash } from '../auth/password-hash.ts'
import { quote } from '../base/refusal.ts'
import { isSubscriptionPrefix } from '../filters/subscription-filter.ts'
import type { Registry } from '../site/registry/registry.ts'
import { didYouMean, name, oneOf, topicFilter } from '../site/setting-schemas.ts'
import { fitsPattern } from '../site/users/name-pattern.ts'
import { roles, type User } from '../site/users/user.ts'

/** Each of a user's filters may be tried for every message. */
const MAX_FILTERS = 256
const MAX_IDS = 256

export const role = oneOf(roles)
export const filters = z
  .array(
    topicFilter.refine((filter) => !isSubscriptionPrefix(filter), {
      error: "rights are judged on a message's own topic, so a filter here takes no prefix.",
    }),
  )
  .max(MAX_FILTERS, { error: `a list holds ${MAX_FILTERS} filters at most.` })
export const clientIds = z
  .array(name.refine((id) => !id.includes(','), { error: 'takes one id or pattern. Repeat it for each.' }))
  .max(MAX_IDS, { error: `a list holds ${MAX_IDS} ids at most. Use a pattern such as staff-*.` })
export const passwordHash = z.string().refine(isPasswordHash, { error: 'not a password hash.' })

export const addition = z.object({
  name,
  role,
  read: filters.optional(),
  write: filters.optional(),
  ids: clientIds.optional(),
  code: z.boolean().optional(),
  passwordHash: passwordHash.optional(),
})
/** What is left out stays as it is; `null` takes a list away. */
export const change = addition.extend({ role: role.optional(), read: filters.nullish(), write: filters.nullish() })

export interface ListedUser extends Pick<User, 'role' | 'read' | 'write' | 'ids' | 'code'> {
  name: string
  password: boolean
  inherited?: true | undefined
}

function existingUser(registry: Registry, name: string): User {
  const user = registry.get('users', name)
  if (user?.inheritedBy !== undefined) {
    throw new Error(
      `the user ${quote(name)} is inherited. Change or unshare it at the parent of "${user.inheritedBy}".`,
    )
  }
  if (user) return user
  throw new Error(`there is no user ${quote(name)}.${didYouMean(name, registry.all('users').keys())}`)
}

export function putUser(registry: Registry, name: string, user: User): void {
  const present = Object.entries(user).filter(([, value]) => value !== undefined)
  registry.set('users', name, Object.fromEntries(present) as unknown as User)
}

export function addUser(registry: Registry, { name, ...user }: z.output<typeof addition>): void {
  if (registry.get('users', name)) {
    throw new Error(`the user ${quote(name)} exists already. Use "waypost user set" or "waypost user passwd".`)
  }
  putUser(registry, name, { ...user, ids: user.ids ?? [], incarnation: randomUUID() })
}

/** Gives the ids that the user has lost. */
export function changeUser(registry: Registry, changes: z.output<typeof change>): string[] {
  const { name, role, read, write, ids, code, passwordHash } = changes
  const user = existingUser(registry, name)
  putUser(registry, name, {
    ...user,
    role: role ?? user.role,
    read: read === null ? undefined : (read ?? user.read),
    write: write === null ? undefined : (write ?? user.write),
    ids: ids ?? user.ids,
    code: code ?? user.code,
    passwordHash: passwordHash ?? user.passwordHash,
  })
  return (user.ids ?? []).filter((former) => ids && !ids.some((id) => fitsPattern(id, former)))
}

export function removeUser(registry: Registry, name: string): void {
  existingUser(registry, name)
  registry.remove('users', name)
}

export function listUsers(registry: Registry): ListedUser[] {
  return [...registry.all('users')]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, { role, read, write, ids, code, passwordHash, inheritedBy }]) => ({
      name,
      role,
      read,
      write,
      ids: ids?.length ? ids : undefined,
      code: code || undefined,
      password: !!passwordHash,
      inherited: inheritedBy === undefined ? undefined : true,
    }))
}
