import { type Role, roles, type User } from './user.ts'

const PREFIX = '$aedes/'
const users = new Map<string, User>(roles.map((role) => [role, { role, ids: [], incarnation: 'admitted' }]))

/**
 * The user of a client that a plugin has admitted. The name holds the role, so every gateway knows its rights with no
 * record, and a plugin that admits anybody cannot fill the registry.
 */
export function admittedUserName(role: Role, login: string): string {
  return `${PREFIX}${role}/${login}`
}

export function admittedUser(name: string): User | undefined {
  return name.startsWith(PREFIX) ? users.get(name.split('/', 2)[1] as string) : undefined
}

/** Whether both are one login of a plugin, in two different roles. */
export function isInOtherRole(a: string, b: string): boolean {
  const login = (name: string): string => name.slice(name.indexOf('/', PREFIX.length))
  return a !== b && admittedUser(a) !== undefined && admittedUser(b) !== undefined && login(a) === login(b)
}
