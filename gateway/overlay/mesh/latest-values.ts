import type { Clock } from '../../base/clock.ts'
import type { Channel, Mesh } from './mesh.ts'

export const BATCH_INTERVAL_MS = 500
const ITEMS_PER_MESSAGE = 256

interface LatestValuesOptions<Item> {
  channel: string
  /** What a member is told when it links up. */
  keys(): Iterable<string>
  /** Asked at the moment of sending. */
  read(key: string): Item | undefined
  onItem(key: string, item: Item, from: string): void
  /** A member has linked up, and all its keys follow. Give this if the keys that it leaves out must be forgotten. */
  onReset?(from: string): void
}

interface Batch<Item> {
  items: [key: string, item: Item][]
  isReset: boolean
}

/** Tells the other members the latest value of each key, in batches. The keys bound it, however slow a member is. */
export class LatestValues<Item> {
  private readonly channel: Channel<Batch<Item>>
  private readonly due = new Map<string, Set<string>>()
  private readonly scheduled = { soon: false, later: false }

  constructor(
    private readonly mesh: Mesh,
    private readonly clock: Clock,
    private readonly options: LatestValuesOptions<Item>,
  ) {
    this.channel = mesh.channel(options.channel, ({ items, isReset }, from) => {
      if (isReset) options.onReset?.(from)
      for (const [key, item] of items) options.onItem(key, item, from)
    })
    mesh.onLink((member) => this.send(member, options.keys(), options.onReset !== undefined))
  }

  post(key: string, when: 'soon' | 'later', members: readonly string[] = this.mesh.linked()): void {
    for (const member of members) this.due.set(member, (this.due.get(member) ?? new Set<string>()).add(key))
    if (members.length > 0) this.schedule(when)
  }

  /** For a value that must arrive before whatever is sent next, even to a slow member. Nothing bounds these. */
  sendNow(key: string, members: readonly string[] = this.mesh.linked()): void {
    for (const member of members) this.send(member, [key])
  }

  private schedule(when: 'soon' | 'later'): void {
    if (this.scheduled[when]) return
    this.scheduled[when] = true
    const flush = (): void => {
      this.scheduled[when] = false
      this.flush()
    }
    if (when === 'soon') this.clock.soon(flush)
    else this.clock.after(BATCH_INTERVAL_MS, flush)
  }

  private flush(): void {
    const linked = this.mesh.linked()
    for (const [member, keys] of this.due) {
      if (this.mesh.isWritable(member)) this.send(member, keys)
      else if (linked.includes(member)) continue
      this.due.delete(member)
    }
    if (this.due.size > 0) this.schedule('later')
  }

  private send(member: string, keys: Iterable<string>, isReset = false): void {
    const items: [string, Item][] = []
    for (const key of keys) {
      const item = this.options.read(key)
      if (item !== undefined) items.push([key, item])
    }
    const sendBatch = (isReset: boolean): void =>
      this.channel.send(member, { items: items.splice(0, ITEMS_PER_MESSAGE), isReset })
    if (isReset) sendBatch(true)
    while (items.length > 0) sendBatch(false)
  }
}
