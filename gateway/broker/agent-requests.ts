import { Queue } from '../base/queue.ts'
import type { Refusal } from '../base/refusal.ts'
import { detached } from '../log/entry.ts'
import { ACL_TOPIC } from '../sessions/delivery/conversation.ts'
import type { Session } from '../sessions/session.ts'
import type { Posting } from '../sessions/wills.ts'
import type { Broker, Client } from './client.ts'

type Done = (refusal?: Refusal) => void
type Publish = (posting: Posting, packetId: number, done: Done) => void

/** An ACL message, with what it takes to act on it as its client. */
export interface AgentRequest {
  broker: Broker
  client: Client
  session: Session
  payload: Uint8Array
  publish(posting: Posting, done: Done): void
  /** Its answer has been made. */
  done(): void
}

/** Hands a request to the event service agent, which is loaded for the first. */
export type ServeAgent = (request: AgentRequest) => void

/** Takes an agent's publishes one at a time, so that each sees what those before it did, and is acknowledged in turn. */
export class AgentRequests {
  private readonly waiting = new Queue<Parameters<Publish>>()
  private isBusy = false

  constructor(
    private readonly broker: Broker,
    private readonly client: Client,
    private readonly publish: Publish,
  ) {}

  take(posting: Posting, packetId: number, done: Done): void {
    if (!this.isBusy && posting.topic !== ACL_TOPIC) {
      this.publish(posting, packetId, done)
      return
    }
    this.waiting.push([detached(posting), packetId, done])
    if (!this.isBusy) this.advance()
  }

  private advance(): void {
    this.isBusy = true
    for (let next = this.waiting.shift(); next; next = this.waiting.shift()) {
      const { session } = this.client
      if (session && next[0].topic === ACL_TOPIC) {
        this.serve(session, ...next)
        return
      }
      this.publish(...next)
    }
    this.isBusy = false
  }

  private serve(session: Session, { payload, qos, duplicate }: Posting, packetId: number, done: Done): void {
    const { broker, client } = this
    const finish = (): void => {
      // For its PUBREL only. A repeat is served again, since nothing says how far the first try got.
      if (qos === 2 && client.session) session.inbound.set(packetId, 0)
      done()
      this.advance()
    }
    broker.serveAgent({
      broker,
      client,
      session,
      payload,
      publish: (posting, published) => this.publish({ ...posting, duplicate }, packetId, published),
      done: () => broker.log.whenDurable(() => broker.overlay.secondCopies.second.whenCopied(finish)),
    })
  }
}
