import { Buffer } from 'node:buffer'
import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto'
import type { Clock } from '../base/clock.ts'
import { quote, Reason, Refusal } from '../base/refusal.ts'
import type { Registry } from '../site/registry/registry.ts'
import { admittedUser } from '../site/users/admitted-users.ts'
import type { ClientAddress } from './client-address.ts'
import { FairTurns } from './fair-turns.ts'
import { LoginThrottle, type Verdict } from './login-throttle.ts'
import { matchesGenerated, verifyPassword } from './password-hash.ts'

export const MAX_PASSWORD_BYTES = 4096
export const MAX_WAITING_FROM_ONE_ADDRESS = 1024
const MAX_WAITING = 4096
/** Half of Node's thread pool, so that files and name look-ups still get a thread. */
const HASHES_AT_ONCE = 2
/** Longer than any user's name. */
const MAX_KEY_NAME_LENGTH = 256

/** A user's name, `undefined` for an anonymous client, or why the client is neither. */
export type Login = string | undefined | Refusal

/** Finds out who a connecting client is. */
export class Logins {
  private readonly throttle: LoginThrottle
  private readonly hashing = new FairTurns(HASHES_AT_ONCE)
  private readonly waitingFrom = new Map<string, number>()
  private waiting = 0
  /** For each user, a keyed digest of the password that last proved right, so that reconnecting costs no scrypt. */
  private readonly proven = new Map<string, Buffer>()
  private readonly digestKey = randomBytes(32)

  constructor(
    private readonly registry: Registry,
    clock: Clock,
  ) {
    this.throttle = new LoginThrottle(clock)
    registry.onChange(({ kind, name }) => kind === 'users' && this.proven.delete(name))
  }

  /** Only a password takes time. `gone` says whether the client has stopped waiting. */
  identify(
    peer: ClientAddress,
    hello: { username?: string | undefined; password?: Uint8Array | undefined },
    gone: () => boolean,
  ): Login | Promise<Login> {
    const { certificateName, anonymousRefusal } = peer
    const { username = '', password = new Uint8Array(0) } = hello
    if (certificateName !== undefined) {
      const mayBeNamed = peer.isOwn || !admittedUser(certificateName)
      if (mayBeNamed && this.registry.get('users', certificateName)) return certificateName
      return new Refusal(Reason.notAuthorized, `its certificate names ${quote(certificateName)}, who is not a user`)
    }
    const claimsNothing = username === '' && password.length === 0
    if (claimsNothing || this.registry.count('users') === 0) {
      return anonymousRefusal === undefined ? undefined : new Refusal(Reason.notAuthorized, anonymousRefusal)
    }
    // Before the password is checked, so that such a connection cannot be used to guess it.
    if (peer.isExposed && this.registry.get('users', username)?.role === 'admin') {
      const advice = 'Use TLS, and change the password, which others may have read'
      return new Refusal(Reason.notAuthorized, `an admin cannot log in from another machine in the clear. ${advice}`)
    }
    if (password.length > MAX_PASSWORD_BYTES) {
      return new Refusal(Reason.badCredentials, `a password may take ${MAX_PASSWORD_BYTES} bytes at most`)
    }
    return this.byPassword(peer.address, username, Buffer.from(password), gone)
  }

  private async byPassword(address: string, name: string, password: Buffer, gone: () => boolean): Promise<Login> {
    if (this.waiting >= MAX_WAITING || (this.waitingFrom.get(address) ?? 0) >= MAX_WAITING_FROM_ONE_ADDRESS) {
      // A crowd of slow logins must not shut out a handset, whose password cannot be guessed at any rate.
      if (this.hasGenerated(name, password)) return name
      const bounds = `${MAX_WAITING}, or ${MAX_WAITING_FROM_ONE_ADDRESS} from one address`
      return new Refusal(Reason.serverBusy, `too many logins are waiting: the limit is ${bounds}`)
    }
    this.countWaiting(address, 1)
    try {
      const key = `${address} ${name.slice(0, MAX_KEY_NAME_LENGTH)}`
      const verdict = await this.throttle.attempt(key, () => this.check(address, name, password, gone))
      // The name stays out of the message, which is logged: people type passwords into the wrong field.
      return verdict === 'right' ? name : new Refusal(Reason.badCredentials, 'the user name or password is wrong')
    } finally {
      this.countWaiting(address, -1)
    }
  }

  private async check(address: string, name: string, password: Buffer, gone: () => boolean): Promise<Verdict> {
    if (gone()) return 'abandoned'
    if (this.hasGenerated(name, password)) return 'right'
    const digest = createHmac('sha256', this.digestKey).update(password).digest()
    const proven = this.proven.get(name)
    if (proven && timingSafeEqual(proven, digest)) return 'right'
    return this.hashing.run(address, async () => {
      // Leaving now still counts as a failure: that the answer was not instant has told the client enough.
      if (gone()) return 'wrong'
      const hash = this.registry.get('users', name)?.passwordHash
      const right = await verifyPassword(password, hash)
      // The user may have been changed or removed meanwhile.
      if (!right || this.registry.get('users', name)?.passwordHash !== hash) return 'wrong'
      this.proven.set(name, digest)
      return 'right'
    })
  }

  private hasGenerated(name: string, password: Buffer): boolean {
    return matchesGenerated(password, this.registry.get('users', name)?.passwordHash)
  }

  private countWaiting(address: string, change: number): void {
    const count = (this.waitingFrom.get(address) ?? 0) + change
    this.waiting += change
    if (count === 0) this.waitingFrom.delete(address)
    else this.waitingFrom.set(address, count)
  }
}
