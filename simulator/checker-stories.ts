import { type Matcher, matcherFor, splitPrefix } from './checker-matching.ts'
import type { Happening } from './history.ts'

export const NEVER = Number.POSITIVE_INFINITY

export interface Connection {
  gateway: string
  cleanStart: boolean
  persistent: boolean
  askedMs: number
  acceptedMs: number
  closedMs: number
  present: boolean
  closedByGateway: boolean
}

export interface Subscription extends Matcher {
  filter: string
  /** The lowest that was asked for. */
  qos: number
  askedMs: number
  grantedMs: number
  grantedAt: string
  /** When the client first asked to be rid of it: from then on it is owed nothing. */
  givenUpMs: number
  /** Once the gateway has confirmed that it is gone. */
  ended?: { atMs: number; by: 'unsubscribe' | 'clean start'; on: Connection }
  /** The first clean start to be confirmed after it was asked for. */
  wiped?: Connection
}

export interface Message {
  topic: string
  payload: string
  qos: number
  publisher: Story
  /** Its place in the history. */
  order: number
  publishedMs: number
  /** Each connection that it was sent on. */
  sentOn: Connection[]
  acknowledgedMs: number
  /** To anybody. */
  delivered?: boolean
}

export interface Delivery {
  prefix: string
  topic: string
  payload: string
  qos: number
  atMs: number
  on: Connection
  /** When a gateway first had the client's PUBACK or PUBREC. */
  acknowledgedMs: number
}

export interface GapNotice extends Delivery {
  cause: string
  count: number | undefined
}

/** What one client did and saw. */
export interface Story {
  client: string
  connections: Connection[]
  subscriptions: Subscription[]
  deliveries: Delivery[]
  gapNotices: GapNotice[]
}

type ClientHappening = Extract<Happening, { client: string }>

/** A history sorted by client and by message. */
export class Stories {
  readonly clients = new Map<string, Story>()
  /** By payload. */
  readonly messages = new Map<string, Message>()

  constructor(history: readonly Happening[]) {
    for (const happening of history) {
      if (!('client' in happening)) continue
      const { client } = happening
      const story = this.clients.get(client) ?? {
        client,
        connections: [],
        subscriptions: [],
        deliveries: [],
        gapNotices: [],
      }
      this.clients.set(client, story)
      noteConnection(story, happening)
      noteSubscription(story, happening)
      noteDelivery(story, happening)
      this.notePublication(story, happening)
    }
  }

  private notePublication(publisher: Story, happening: ClientHappening): void {
    if (happening.type === 'publish') {
      const { topic, payload, qos, atMs: publishedMs } = happening
      const order = this.messages.size
      const first: Message = { topic, payload, qos, publisher, order, publishedMs, sentOn: [], acknowledgedMs: NEVER }
      const message = this.messages.get(payload) ?? first
      message.sentOn.push(latest(publisher))
      this.messages.set(payload, message)
    } else if (happening.type === 'puback') {
      const message = this.messages.get(happening.payload) as Message
      message.acknowledgedMs = Math.min(message.acknowledgedMs, happening.atMs)
    } else if (happening.type === 'deliver') {
      const message = this.messages.get(happening.payload)
      if (message) message.delivered = true
    }
  }
}

function latest(story: Story): Connection {
  return story.connections.at(-1) as Connection
}

function noteConnection(story: Story, happening: ClientHappening): void {
  const { atMs } = happening
  if (happening.type === 'connect') {
    const { gateway, cleanStart, persistent } = happening
    const unanswered = { acceptedMs: NEVER, closedMs: NEVER, present: false, closedByGateway: false }
    story.connections.push({ gateway, cleanStart, persistent, askedMs: atMs, ...unanswered })
    if (cleanStart) for (const each of story.subscriptions) each.givenUpMs = Math.min(each.givenUpMs, atMs)
  } else if (happening.type === 'connack') {
    const on = Object.assign(latest(story), { acceptedMs: atMs, present: happening.present })
    for (const each of on.cleanStart ? story.subscriptions : []) {
      each.ended ??= { atMs, by: 'clean start', on }
      each.wiped ??= on
    }
  } else if (happening.type === 'closed') {
    Object.assign(latest(story), { closedMs: atMs, closedByGateway: happening.by === 'gateway' })
  }
}

function noteSubscription(story: Story, happening: ClientHappening): void {
  if (!('filter' in happening)) return
  const { filter, atMs } = happening
  const on = latest(story)
  const same = story.subscriptions.filter((each) => each.filter === filter)
  if (happening.type === 'subscribe') {
    const { qos } = happening
    for (const each of same) each.qos = Math.min(each.qos, qos)
    const ungranted = { grantedMs: NEVER, grantedAt: on.gateway, givenUpMs: NEVER }
    story.subscriptions.push({ ...matcherFor(filter), filter, qos, askedMs: atMs, ...ungranted })
  } else if (happening.type === 'suback') {
    const asked = same.find((each) => each.askedMs >= on.askedMs && each.grantedMs === NEVER)
    if (asked) asked.grantedMs = atMs
  } else if (happening.type === 'unsubscribe') {
    for (const each of same) each.givenUpMs = Math.min(each.givenUpMs, atMs)
  } else {
    // Answers come in order, so one that is still to be granted on this connection was asked for afterwards.
    const earlier = same.filter((each) => each.grantedMs !== NEVER || each.askedMs < on.askedMs)
    for (const each of earlier) each.ended ??= { atMs, by: 'unsubscribe', on }
  }
}

function noteDelivery(story: Story, happening: ClientHappening): void {
  if (happening.type !== 'deliver' && happening.type !== 'acknowledged') return
  const { payload, atMs } = happening
  const { prefix, rest: topic } = splitPrefix(happening.topic)
  const isNotice = topic === '$me/notices'
  if (happening.type === 'acknowledged') {
    // At QoS 2 the client may acknowledge it on a later connection, without taking it again.
    const delivery = (isNotice ? story.gapNotices : story.deliveries).findLast(
      (each) =>
        each.payload === payload &&
        each.prefix === prefix &&
        each.acknowledgedMs === NEVER &&
        (each.on.gateway === happening.gateway || each.qos === 2),
    )
    if (delivery) delivery.acknowledgedMs = atMs
    return
  }
  const delivery = { prefix, topic, payload, qos: happening.qos, atMs, on: latest(story), acknowledgedMs: NEVER }
  if (isNotice) {
    const { type, cause, count } = JSON.parse(payload)
    if (type === 'gap') story.gapNotices.push({ ...delivery, cause, count })
  } else if (!topic.startsWith('waypost/gateway/')) story.deliveries.push(delivery)
}
