import type { Cancel, Clock } from '../../base/clock.ts'
import type { Link, LinkEvents } from '../links/link.ts'
import type { LinkMessage } from '../links/messages.ts'
import type { CircuitEnd } from './circuit-end.ts'
import type { RelayTerms } from './relay-terms.ts'

/** How long a new direct link may take to say whether its other end has the circuit. */
const ANSWER_MS = 4000
/** A path that drops large packets lets a connection be made, and must not take a working link over. */
const PADDING = new Uint8Array(16 << 10)
/** A circuit that is silent for this long in a move is given up, so that the two can link afresh. */
const MOVE_SILENCE_MS = 1000
/** Messages on the direct link that have overtaken the circuit's last. */
const MAX_HELD = 100_000

interface RelayedLinkHost {
  clock: Clock
  terms: RelayTerms
  /** Makes a direct link the member's in place of any other. */
  replaceBy(direct: Link): LinkEvents
  /** The link has become a direct one. */
  movedBack(): void
}

/**
 * A mesh link whose messages travel through other members. When the two can reach each other again it moves to the new
 * connection and stays the same link, so nothing is lost and no work changes hands:
 *
 * 1. Each end says `move` on the connection, and again once it has heard the other's.
 * 2. On hearing the second, it says `moved` on the circuit, and sends the rest on the connection.
 * 3. It holds what comes by the connection until the other's `moved` has arrived.
 */
export class RelayedLink implements Link {
  readonly kind = 'mesh'
  events: LinkEvents | undefined
  /** The connection that has been offered, until its other end answers. */
  private offered: Link | undefined
  private direct: Link | undefined
  private hasOtherMoved = false
  private held: LinkMessage[] = []
  private isClosed = false
  private cancelWatch: Cancel | undefined

  constructor(
    readonly name: string,
    readonly run: string,
    private readonly circuit: CircuitEnd,
    private readonly host: RelayedLinkHost,
  ) {
    circuit.events = {
      heard: () => {
        this.events?.heard()
        this.watchMove()
      },
      message: (bytes) => this.receive(bytes),
      drained: () => {
        this.events?.drained()
        this.releaseCircuit()
      },
      moved: () => {
        this.hasOtherMoved = true
        this.finishMove()
      },
      closed: (reason) => {
        if (this.via || this.circuit.hasUnsent) this.fail(reason)
      },
    }
  }

  get via(): readonly string[] | undefined {
    return this.direct && this.hasOtherMoved ? undefined : this.circuit.via
  }

  get writable(): boolean {
    return this.direct ? this.hasOtherMoved && this.direct.writable : this.circuit.writable
  }

  get canMove(): boolean {
    return !this.direct && !this.offered
  }

  send(message: LinkMessage): void {
    const { clock, terms } = this.host
    if (this.direct) this.direct.send(message)
    else if (!this.circuit.overflowing) {
      this.circuit.write(terms.encode(message, clock.monotonicMs()))
      // Later, since the sender is in the middle of something.
      if (this.circuit.overflowing) clock.soon(() => this.fail('too much is waiting to be sent'))
    }
  }

  close(reason: string): void {
    this.isClosed = true
    this.held = []
    this.circuit.close(reason)
    this.direct?.close(reason)
  }

  /** If the other end turns out not to have the circuit, `direct` becomes a link of its own. */
  moveTo(direct: Link): LinkEvents {
    this.offered = direct
    direct.send({ type: 'move', circuit: this.circuit.id, padding: PADDING })
    let events: LinkEvents | undefined
    const withdraw = (): void => {
      cancel()
      this.offered = undefined
    }
    const refuse = (reason: string): void => {
      withdraw()
      direct.close(reason)
    }
    const cancel: Cancel = this.host.clock.after(ANSWER_MS, () =>
      refuse('it connects, but stalls or drops large packets'),
    )
    const answered = (message: LinkMessage): void => {
      if (message.type !== 'move') {
        withdraw()
        events = this.host.replaceBy(direct)
        events.receive(message)
      } else if (message.circuit !== this.circuit.id || this.isClosed) {
        refuse('the relayed link that it was to take over has closed')
      } else if (message.padding) {
        direct.send({ type: 'move', circuit: this.circuit.id })
      } else {
        withdraw()
        events = this.beginMove(direct)
      }
    }
    return {
      receive: (message) => (this.offered === direct ? answered(message) : events?.receive(message)),
      heard: () => events?.heard(),
      drained: () => events?.drained(),
      closed: (reason) => (this.offered === direct ? withdraw() : events?.closed(reason)),
    }
  }

  private beginMove(direct: Link): LinkEvents {
    this.direct = direct
    this.circuit.put({ type: 'moved' })
    this.finishMove()
    return {
      receive: (message) => {
        if (this.hasOtherMoved) this.events?.receive(message)
        else if (this.held.push(message) > MAX_HELD) this.fail('its relay is too far behind')
      },
      // Until then, the circuit's silence must not be hidden.
      heard: () => this.hasOtherMoved && this.events?.heard(),
      drained: () => this.events?.drained(),
      closed: (reason) => this.fail(reason),
    }
  }

  private watchMove(): void {
    this.cancelWatch?.()
    if (this.direct && this.via)
      this.cancelWatch = this.host.clock.after(MOVE_SILENCE_MS, () => this.fail('its relay has fallen silent'))
  }

  private finishMove(): void {
    this.watchMove()
    if (this.via) return
    this.host.movedBack()
    for (const message of this.held.splice(0)) this.events?.receive(message)
    this.events?.drained()
    this.releaseCircuit()
  }

  private releaseCircuit(): void {
    if (!this.via && !this.circuit.hasUnsent) this.circuit.close('the link is direct again')
  }

  private receive(bytes: Uint8Array): void {
    const { clock, terms } = this.host
    let message: LinkMessage
    try {
      message = terms.decode(bytes, clock.monotonicMs())
    } catch (error) {
      this.fail(`a message could not be read: ${(error as Error).message}`)
      return
    }
    this.events?.receive(message)
  }

  private fail(reason: string): void {
    if (this.isClosed) return
    this.close(reason)
    this.events?.closed(reason)
  }
}
