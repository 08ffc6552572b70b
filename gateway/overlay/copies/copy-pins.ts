import type { Feed } from '../../feeds/feed.ts'
import { type Frontier, seqAt } from '../../log/frontier.ts'
import { gatewayOf } from '../../log/origin.ts'
import type { Pins } from '../../log/retention.ts'
import type { Network } from '../links/network.ts'
import type { Mesh } from '../mesh/mesh.ts'
import { MeshRpc } from '../mesh/mesh-rpc.ts'
import type { OverlayPorts } from '../ports.ts'
import type { KeptCopies, Pruning } from './kept-copies.ts'

const TIMEOUT_MS = 20_000
/** An origin does not say when it lets go of a pin, so its pins are asked for again this often. */
const ASK_AGAIN_MS = 3_600_000

interface Question {
  origin: string
  /** Without it, only the pruning is asked for. */
  pins?: { after: number; through: number }
}

interface Answer {
  pruning: Pruning
  pins?: { seqs: number[]; through: number }
}

type Ports = Pick<OverlayPorts, 'log' | 'feeds' | 'retention' | 'clock'>

/** The pins of this gateway's feeds, and on a second copy those of its origin too. While that is away, nothing goes. */
export class CopyPins implements Omit<Pins, 'sweeping'> {
  private readonly rpc: MeshRpc<Question, Answer>
  private readonly answers = new Map<string, { after: number; answer: Answer } | 'asked'>()
  private askAgainAtMs = Number.POSITIVE_INFINITY

  constructor(
    private readonly ports: Ports,
    private readonly network: Network,
    mesh: Mesh,
    private readonly kept: KeptCopies,
    /** The feeds here that keep entries for a session or a peer, by its key. */
    private readonly readers: () => [reader: string, feed: Feed][],
  ) {
    this.rpc = new MeshRpc('copy-pins', mesh, ports.clock, (question, reply) => reply(this.answer(question)))
  }

  pinned(origin: string, after: number, through: number): { seqs: number[]; through: number } {
    const { feeds } = this.ports
    if (!this.kept.of(origin)) return feeds.pinned(origin, after, through)
    const known = this.answers.get(origin)
    if (known !== 'asked') this.answers.delete(origin)
    if (known === 'asked' || known?.after !== after || !known.answer.pins) {
      if (known !== 'asked' && this.network.reaches(origin)) this.askForPins(origin, after, through)
      return { seqs: [], through: after }
    }
    const { pins, pruning } = known.answer
    const own = feeds.pinned(origin, after, Math.min(through, pins.through))
    const theirs = pins.seqs.filter((seq) => seq <= own.through)
    if (theirs.length > 0) this.askAgainLater()
    this.kept.notePruning(origin, { ...pruning, through: own.through })
    return { seqs: [...new Set([...own.seqs, ...theirs])].sort((a, b) => a - b), through: own.through }
  }

  releasedWithin(frontier: Frontier): boolean {
    const isDue = this.ports.clock.monotonicMs() >= this.askAgainAtMs
    if (isDue) this.askAgainAtMs = Number.POSITIVE_INFINITY
    return this.ports.feeds.releasedWithin(frontier) || isDue
  }

  /** For copies that have come in behind what retention has already been through. */
  askAgainLater(): void {
    this.askAgainAtMs = Math.min(this.askAgainAtMs, this.ports.clock.monotonicMs() + ASK_AGAIN_MS)
  }

  /** Asks the origin, or a holder of its copy, what has become of its expired entries. */
  askForPruning(holder: string, origin: string, done: (pruning?: Pruning) => void): void {
    this.rpc.ask(gatewayOf(holder), { origin }, TIMEOUT_MS, (answer) => done(answer?.pruning))
  }

  private askForPins(origin: string, after: number, through: number): void {
    this.answers.set(origin, 'asked')
    this.rpc.ask(gatewayOf(origin), { origin, pins: { after, through } }, TIMEOUT_MS, (answer) => {
      this.answers.delete(origin)
      if (!answer?.pins || answer.pins.through <= after) return
      this.answers.set(origin, { after, answer })
      this.ports.retention.sweepSoon()
    })
  }

  private answer({ origin, pins }: Question): Answer {
    const { feeds, retention } = this.ports
    if (!this.network.isOwn(origin)) return { pruning: this.kept.pruningOf(origin) }
    const expired = seqAt(retention.expired, origin)
    if (pins && expired <= pins.after) return { pruning: { through: 0, pinnedAfter: [] } }
    const pinnedAfter = this.readers().map(([name, feed]): [string, number] => [
      name,
      feed.existingLane(origin)?.lost ?? 0,
    ])
    const pruning = { through: expired, pinnedAfter }
    return pins ? { pruning, pins: feeds.pinned(origin, pins.after, Math.min(pins.through, expired)) } : { pruning }
  }
}
