import type { Registry } from '../registry/registry.ts'
import type { User } from './user.ts'

/**
 * Makes the users that the gateway `heir` has from its parent be just `shared`. Returns the names that it could not
 * take, because the site has other users of those names.
 */
export function inheritUsers(registry: Registry, heir: string, shared: ReadonlyMap<string, User>): string[] {
  for (const [name, user] of registry.all('users')) {
    if (user.inheritedBy === heir && !shared.has(name)) registry.remove('users', name)
  }
  const clashes: string[] = []
  for (const [name, user] of shared) {
    const present = registry.get('users', name)
    if (present && present.inheritedBy !== heir) clashes.push(name)
    else registry.set('users', name, { ...user, inheritedBy: heir })
  }
  return clashes
}
