import { Buffer } from 'node:buffer'
import type { Feed, FeedOptions, Reader } from '../../feeds/feed.ts'
import type { Feeds } from '../../feeds/feeds.ts'
import type { Filter } from '../../filters/filter.ts'
import type { Entry } from '../../log/entry.ts'
import { type Frontier, joined } from '../../log/frontier.ts'
import type { Network } from '../../overlay/links/network.ts'

export interface SavedInstance {
  /** How far it has read its inputs, and the other instances' messages. */
  taken: Frontier
  heard: Frontier
  /** As JSON. An instance has none until its first input. */
  state?: string | undefined
}

export interface InstanceParts {
  feeds: Feeds
  network: Network
  unreliable(): Frontier
}

interface Sources {
  inputs: Filter
  peers: Filter
  reader: Reader
  client: FeedOptions['client']
}

/** The state and the two feeds of one input of an active subscription, at one gateway. */
export class Instance {
  state: string | undefined
  private readonly inputs: Feed
  /** Only a gateway that has had an input asks for messages, so that they cross no link in vain. */
  private peers: Feed | undefined

  constructor(
    private readonly parts: InstanceParts,
    private readonly sources: Sources,
    private readonly began: SavedInstance,
  ) {
    const carries = (origin: string): boolean => parts.network.isOwn(origin)
    this.inputs = this.open(sources.inputs, began.taken, { pinsOnly: true, carries })
    if (began.state !== undefined) this.keep(began.state)
  }

  get stateBytes(): number {
    return Buffer.byteLength(this.state ?? '')
  }

  keep(state: string): void {
    this.state = state
    this.peers ??= this.open(this.sources.peers, this.began.heard, {})
  }

  /** Messages go first, since they were most likely sent before the input that waits beside them. */
  peek(): Entry | undefined {
    return this.peers?.peek() ?? this.inputs.peek()
  }

  take(entry: Entry): void {
    const feed = entry.topic === this.sources.peers.topic ? this.peers : this.inputs
    feed?.take(entry)
    feed?.releaseTaken()
  }

  saved(): SavedInstance {
    const { began, inputs, peers, state } = this
    const own = Object.entries(inputs.finished()).filter(([origin]) => inputs.carries(origin))
    const heard = joined(began.heard, peers?.finished() ?? {})
    return { taken: joined(began.taken, Object.fromEntries(own)), heard, state }
  }

  close(): void {
    for (const feed of [this.inputs, this.peers]) if (feed) this.parts.feeds.close(feed)
  }

  private open(filter: Filter, begins: Frontier, options: FeedOptions): Feed {
    const { feeds, unreliable } = this.parts
    const feed = feeds.open(this.sources.reader, { ...options, client: this.sources.client, replaysBestEffort: true })
    feed.attend(true)
    feed.startAt(begins)
    feeds.addSpan({ feed, filter, begins, unpinned: unreliable(), bestEffort: false })
    return feed
  }
}
