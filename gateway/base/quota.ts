import { quote } from './refusal.ts'

/** One holder may have this many times what it leaves free: three quarters of what the others do not hold. */
const HELD_PER_FREE = 3
/** A holder that takes back what it has had before must still leave this part of the whole to newcomers. */
const RESERVE = 1 / 16
/** What other members have accepted is kept up to this many times the limit. */
const COPY_FACTOR = 1.5
const SPARE_PART = 1 / 8

/** A user's name; `undefined` for all anonymous clients together; `null` for what no user here answers for. */
export type Holder = string | undefined | null

export function isWithinShare(held: number, free: number): boolean {
  return held <= HELD_PER_FREE * free
}

interface Account {
  bytes: number
  peakBytes: number
}

/** An amount of memory that users share. It only counts: whoever would grow asks first, and nothing is taken away. */
export class Quota {
  bytes = 0
  /** In a mesh, the least of the members' own limits. */
  limit: number
  /** Bounded by the site's users. */
  private readonly accounts = new Map<Holder, Account>()
  private spare: Quota | undefined

  constructor(
    readonly name: string,
    readonly ownLimit: number,
    /** The quota whose spare it is. */
    private readonly main?: Quota,
  ) {
    this.limit = ownLimit
  }

  /**
   * For what is never stored: this quota if it has the room, and else a little more beside it. So a data folder that is
   * past the limit does not keep out the sensors and handsets whose sessions end with their connections.
   */
  orSpare(holder: Holder, bytes: number): Quota {
    if (bytes <= this.roomOf(this.accountOf(holder))) return this
    this.spare ??= new Quota(this.name, this.ownLimit * SPARE_PART, this)
    return this.spare
  }

  /** What one thing costs its holder, as that changes. */
  charge(holder: Holder): Charge {
    return new Charge(this, this.accountOf(holder))
  }

  add(holder: Holder, bytes: number): void {
    this.book(this.accountOf(holder), bytes)
  }

  /** Why the holder cannot have that much more, if it cannot. */
  refusal(holder: Holder, bytes: number): string | undefined {
    if (bytes <= this.roomOf(this.accountOf(holder))) return undefined
    if (this.main) return this.main.refusal(holder, bytes) ?? `the limit ${this.name} is ${this.main.limit}`
    const limit = `the limit ${this.name} is ${this.limit}${this.limit < this.ownLimit ? ' at another member' : ''}`
    if (this.bytes + bytes > this.limit) return limit
    const who = typeof holder === 'string' ? `user ${quote(holder)}` : 'anonymous clients together'
    return `${limit}, and ${who} may hold three quarters of what the others leave`
  }

  /** Whether there is room for a copy of what another member has accepted. */
  holdsCopy(bytes: number): boolean {
    return this.bytes + bytes <= this.ownLimit * COPY_FACTOR
  }

  book(account: Account, bytes: number): void {
    this.bytes += bytes
    account.bytes += bytes
    if (account.bytes > account.peakBytes) account.peakBytes = account.bytes
  }

  roomOf({ bytes, peakBytes }: Account): number {
    const free = this.limit - this.bytes
    // Or a fleet's handset that had left could not come back once another user had grown.
    const regained = Math.min(peakBytes - bytes, free - this.limit * RESERVE)
    return Math.max(0, (HELD_PER_FREE * free - bytes) / (HELD_PER_FREE + 1), regained)
  }

  private accountOf(holder: Holder): Account {
    let account = this.accounts.get(holder)
    if (!account) {
      account = { bytes: 0, peakBytes: 0 }
      this.accounts.set(holder, account)
    }
    return account
  }
}

export class Charge {
  bytes = 0
  private isClosed = false

  constructor(
    readonly quota: Quota,
    private readonly account: Account,
  ) {}

  /** How much more its holder may have. */
  get room(): number {
    return this.quota.roomOf(this.account)
  }

  /** As `room`, but quick while the quota is far from full. */
  hasRoom(bytes: number): boolean {
    const { quota } = this
    return 2 * (quota.bytes + bytes) <= quota.limit || this.room >= bytes
  }

  add(bytes: number): void {
    if (this.isClosed) return
    this.bytes += bytes
    this.quota.book(this.account, bytes)
  }

  set(bytes: number): void {
    this.add(bytes - this.bytes)
  }

  /** The thing is gone, whatever may still be said of it. */
  close(): void {
    this.set(0)
    this.isClosed = true
  }
}
