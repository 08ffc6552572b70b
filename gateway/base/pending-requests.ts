import type { Cancel, Clock } from './clock.ts'

interface Outgoing<Id, Request, Answer> {
  /** What to remember until it ends, such as who was asked. */
  request: Request
  timeoutMs: number
  /** The answer must come later, never from inside this call. */
  send(id: Id): void
  /** Runs once, with nothing if no answer came. */
  done(answer?: Answer): void
}

/** Requests to other gateways that await an answer. Each ends once: answered, timed out, or given up on. */
export class PendingRequests<Id, Request, Answer> {
  readonly #byId = new Map<Id, { request: Request; cancelTimeout: Cancel; done(answer?: Answer): void }>()
  readonly #clock: Clock
  readonly #newId: () => Id

  /** `newId` must not repeat an id for as long as an answer to its earlier use may arrive. */
  constructor(clock: Clock, newId: () => Id) {
    this.#clock = clock
    this.#newId = newId
  }

  /** Numbers its requests from 1 after each start, so use it only where no answer outlives the link that it was asked on. */
  static numbered<Request, Answer>(clock: Clock): PendingRequests<number, Request, Answer> {
    let lastId = 0
    return new PendingRequests(clock, () => ++lastId)
  }

  get size(): number {
    return this.#byId.size
  }

  start({ request, timeoutMs, send, done }: Outgoing<Id, Request, Answer>): void {
    const id = this.#newId()
    send(id)
    const cancelTimeout = this.#clock.after(timeoutMs, () => this.end(id))
    this.#byId.set(id, { request, cancelTimeout, done })
  }

  get(id: Id): Request | undefined {
    return this.#byId.get(id)?.request
  }

  /** A copy, oldest first, so that requests may start and end while it is gone through. */
  where(test: (request: Request) => boolean): [Id, Request][] {
    const found: [Id, Request][] = []
    for (const [id, { request }] of this.#byId) if (test(request)) found.push([id, request])
    return found
  }

  /** An answer that is late, repeated, or from a gateway that has no right to give it is ignored. */
  answer(id: Id, answer: Answer | undefined, mayAnswer: (request: Request) => boolean): void {
    const pending = this.#byId.get(id)
    if (pending && mayAnswer(pending.request)) this.#finish(id, answer)
  }

  /** Stops waiting for an answer. */
  end(id: Id): void {
    this.#finish(id, undefined)
  }

  /** For when a peer has gone away. */
  endWhere(test: (request: Request) => boolean): void {
    for (const [id] of this.where(test)) this.end(id)
  }

  #finish(id: Id, answer: Answer | undefined): void {
    const pending = this.#byId.get(id)
    if (!pending) return
    pending.cancelTimeout()
    this.#byId.delete(id)
    pending.done(answer)
  }
}
