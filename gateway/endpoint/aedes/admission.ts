import type { Buffer } from 'node:buffer'
import { createHash } from 'node:crypto'
import type { ClientAddress } from '../../auth/client-address.ts'
import type { Login } from '../../auth/logins.ts'
import { quote, Reason, Refusal } from '../../base/refusal.ts'
import type { Broker } from '../../broker/client.ts'
import { name as nameSchema } from '../../site/setting-schemas.ts'
import { admittedUserName } from '../../site/users/admitted-users.ts'
import { type Role, roles } from '../../site/users/user.ts'
import { returnCodeOf } from '../mqtt3.ts'
import type { AedesClient } from './aedes-shapes.ts'
import type { Callback } from './guarded-calls.ts'

/** A refusal as aedes takes it from `authenticate`. */
export function connackError(refusal: Refusal): Error {
  return Object.assign(new Error(refusal.message), { returnCode: returnCodeOf(refusal) })
}

/** Says who one client of the aedes listener is. */
export class Admission {
  private proven: { user: string | undefined } | undefined

  constructor(
    private readonly broker: Broker,
    private readonly peer: ClientAddress,
    private readonly isGone: () => boolean,
  ) {}

  /** The `authenticate` that the module finds, and may keep or fall back on. */
  async byLogins(username: string | undefined, password: Buffer | undefined, done: Callback<boolean>): Promise<void> {
    const login = await this.broker.logins.identify(this.peer, { username, password }, this.isGone)
    if (!(login instanceof Refusal)) this.proven = { user: login }
    done(login instanceof Refusal ? connackError(login) : null, !(login instanceof Refusal))
  }

  /** For a client that `authenticate` has admitted. */
  loginOf(client: AedesClient, username = ''): Login {
    const { role, waypostUser } = client
    if (this.proven && role === undefined && waypostUser === undefined) return this.proven.user
    const user = waypostUser === undefined ? userWithRole(role ?? 'service', username) : this.existingUser(waypostUser)
    if (user instanceof Refusal || !this.peer.isExposed) return user
    return this.broker.registry.get('users', user)?.role === 'admin'
      ? new Refusal(Reason.notAuthorized, 'an admin cannot log in from another machine in the clear. Use TLS')
      : user
  }

  private existingUser(name: unknown): string | Refusal {
    if (typeof name === 'string' && this.broker.registry.get('users', name)) return name
    return new Refusal(Reason.notAuthorized, `client.waypostUser is ${quote(String(name))}, who is not a user`)
  }
}

function userWithRole(role: unknown, username: string): string | Refusal {
  if (!roles.includes(role as Role))
    return new Refusal(Reason.notAuthorized, `client.role is ${quote(String(role))}, not one of ${roles.join(', ')}`)
  const name = admittedUserName(role as Role, username)
  // The longest role decides, so that a login is written alike in every role.
  if (nameSchema.safeParse(admittedUserName('handset', username)).success) return name
  return admittedUserName(role as Role, createHash('sha256').update(username).digest('hex').slice(0, 32))
}
